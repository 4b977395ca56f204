import csv
import io
import random
import re
from collections import Counter

import pyarrow as pa
import pytest

from decant.jobs.errors import UsageError
from decant.jobs.reporting.review_file import read_corrections, review_csv
from decant.jobs.rows.tally import Doubt
from tests.support import BIG5, BIG5_TEXT, CLEAN, CUT, GBK, TEXT, ids, items, rows, write, write_items

UNCLEAR, CLOSE = "%C3%A8", "%C5%BA"


def table_of(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def saved_by_excel(table, codec="gbk", delimiter=","):
    writer = csv.DictWriter(text := io.StringIO(), table[0], delimiter=delimiter)
    writer.writeheader()
    writer.writerows(table)
    return text.getvalue().encode(codec, "replace")


def test_a_review_is_filled_in_and_applied(decant, tmp_path, route):
    review = tmp_path / "review.csv"
    write_items(tmp_path / "in/a.parquet", GBK, BIG5, UNCLEAR, UNCLEAR, UNCLEAR, CLOSE, CLOSE, "plain", None)
    decant(CLEAN, "--review", review, "--route", route, "--max-quarantined", "0", expect=3)
    table = table_of(review.read_bytes())
    assert [(row["value"], row["count"], row["reason"], row["correction"]) for row in table] == [
        (UNCLEAR, "3", "ambiguous", ""),
        (CLOSE, "2", "close_guess", ""),
        (BIG5, "1", "unlisted_charset", ""),
    ]
    assert (table[0]["utf-8"], table[0]["gbk"], table[1]["decoded"], table[2]["big5"]) == ("è", "猫", "ź", BIG5_TEXT)

    table[0]["correction"], table[1]["correction"] = "猫", "藕"
    table += [{"value": "plain", "correction": "no"}, {"value": CUT, "correction": "轮回"}]
    review.write_bytes(saved_by_excel(table))
    result = decant(CLEAN, "--corrections", review, "--review", review, "--route", route)
    assert items(tmp_path / "out") == [TEXT, "猫", "猫", "猫", "藕", "藕", "plain", None]
    column = result.summary["columns"]["item"]
    assert (column["corrected"], column["reasons"], column["charsets"]) == (5, {"unlisted_charset": 1}, {"gbk": 1})
    assert result.summary["corrections"] == {"given": 4, "unmatched": 2, "unmatched_values": ["plain", CUT]}
    assert "match no value: 2 of 4" in result.out
    assert [row["correction"] for row in table_of(review.read_bytes())] == ["", "猫", "藕", "no", "轮回"]


def test_corrections_reach_nested_values_and_parameters(decant, tmp_path, route):
    (tmp_path / "fix.csv").write_text(f"value,correction\n{CUT},轮回\n/s?q={CUT},/s?q=轮回\n{BIG5},😀\n")
    write(tmp_path / "in/a.parquet", id=[1, 2], item=[[GBK, CUT], [BIG5]], url=[f"/s?q={CUT}", None])
    flags = ["--extract", "term=url:q", "--target-charset", "gbk", "--route", route]
    decant(CLEAN, "--corrections", tmp_path / "fix.csv", *flags)
    assert [(row["item"], row["term"]) for row in rows(tmp_path / "out")] == [([TEXT, "轮回"], "轮回")]
    assert ids(tmp_path / "bad") == [2]


@pytest.mark.parametrize("count", [3, 3000])
def test_only_the_corrected_values_change(decant, tmp_path, count):
    values = [f"{GBK}{number}" if number % 7 else None for number in range(5000)]
    chosen = {values[1], values[-1], *random.Random(count).sample(list(filter(None, values)), count)}
    (tmp_path / "fix.csv").write_text("value,correction\n" + "".join(f"{one},改{one}\n" for one in chosen))
    write_items(tmp_path / "in/a.parquet", *values[1:])
    decant(CLEAN, "--corrections", tmp_path / "fix.csv")
    expected = [f"改{one}" if one in chosen else one and one.replace(GBK, TEXT) for one in values[1:]]
    assert items(tmp_path / "out") == expected


def test_a_review_never_overwrites_another_file(decant, tmp_path):
    write_items(tmp_path / "in/a.parquet", GBK)
    (tmp_path / "notes.csv").write_text("a,b\n1,2\n")
    decant(CLEAN, "--review", tmp_path / "notes.csv", expect=2)
    assert (tmp_path / "notes.csv").read_text() == "a,b\n1,2\n"


@pytest.mark.parametrize(("codec", "delimiter"), [("gbk", ","), ("utf-8", ","), ("utf-8-sig", ";"), ("utf-16", "\t")])
def test_any_value_and_any_correction_survive_excel(codec, delimiter):
    chance = random.Random(0)
    pieces = [*"=+-@'\"\n\t,; ", "%20", "%E4", "1", "1e5", "TRUE", "2027-01-05", "猫", "한", "\udcff"]
    values = list({"".join(chance.choices(pieces, k=chance.randint(1, 3))) for _ in range(500)})
    doubts = Counter(Doubt(value.encode(errors="surrogateescape"), "=c", "ambiguous", "", "") for value in values)
    table = table_of(review_csv(doubts, ["utf-8", "gbk"], None))
    for cell in (cell for row in table for name, cell in row.items() if name != "count" and cell):
        assert not re.fullmatch(r"[=+\-@\t\n].*|[\d%e. -]+|TRUE", cell, re.S), cell
    texts = {row["key"]: "".join(chance.choices(pieces[:-2], k=2)).strip("'") + "图" for row in table}
    content = saved_by_excel([row | {"correction": texts[row["key"]]} for row in table], codec, delimiter)
    corrections = read_corrections(content, "review.csv")
    found = dict(zip(corrections.values.to_pylist(), corrections.texts.to_pylist(), strict=True))
    assert found == {bytes.fromhex(key[1:]): text for key, text in texts.items()}
    again = read_corrections(review_csv(Counter(), [], corrections), "review.csv")
    assert (again.values, again.texts) == (corrections.values, corrections.texts)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("value,text\na,b\n", "needs the columns"),
        ("value,correction\n%E4,a\n%E4,b\n", "differs from an earlier one"),
        ("key,correction\n1.2E+10,a\n", "key that was changed"),
        ("value,correction\n%E4,轮回石한\n", "character that GBK lacks"),
        ("value,correction\n%E4,a,b\n", "Save it as CSV"),
    ],
)
def test_a_wrong_file_names_the_cause(content, words):
    with pytest.raises(UsageError, match=words):
        read_corrections(content.encode("gbk", "replace"), "review.csv")


def test_a_title_and_empty_rows_are_skipped():
    corrections = read_corrections("January\n\nValue,Correction\r\n,\r\n%E4,图片\r\n".encode("gbk"), "review.csv")
    assert (corrections.values, corrections.texts) == (pa.array([b"%E4"]), pa.array(["图片"]))
