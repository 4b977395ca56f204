import pyarrow as pa
import pytest

from tests.support import BIG5, BIG5_TEXT, CUT, GBK, REPLAY, REPLAY_IN_PLACE, TEXT, UTF8, ids, rows, write, write_items

EXTRACT = "clean --input IN --output OUT --quarantine BAD --extract term=item:wd,q"
ADDRESSES = [f"/s?q=x&wd={GBK}+H%26M", "q=red+shoes", "/s?page=2", None, f"/s?wd={BIG5}", f"/s?wd={UTF8}&x={CUT}"]
TERMS = {1: f"{TEXT} H&M", 2: "red shoes", 3: None, 4: None, 6: TEXT}


def terms(folder):
    return {row["id"]: row["term"] for row in rows(folder)}


def test_the_parameter_gets_a_column_and_the_address_stays(decant, tmp_path, route):
    write_items(tmp_path / "in/a.parquet", *ADDRESSES)
    counts = decant(EXTRACT, "--route", route).summary["columns"]["term"]
    assert terms(tmp_path / "out") == TERMS
    assert [row["item"] for row in rows(tmp_path / "out")] == ADDRESSES[:4] + ADDRESSES[5:]
    assert (counts["null"], counts["reasons"]) == (2, {"unlisted_charset": 1})
    (rejected,) = rows(tmp_path / "bad")
    assert (rejected["item"], rejected["_errors"][0]["column"]) == (ADDRESSES[4], "term")

    decant(REPLAY, "--route", route)
    assert (terms(tmp_path / "out"), ids(tmp_path / "bad")) == (TERMS | {5: BIG5_TEXT}, [])


def test_the_address_can_be_decoded_too(decant, tmp_path, route):
    write_items(tmp_path / "in/a.parquet", *ADDRESSES)
    decant(EXTRACT, "--columns", "item", "--route", route)
    first, *_ = rows(tmp_path / "out")
    assert first == {"id": 1, "item": f"/s?q=x&wd={TEXT}+H%26M", "term": f"{TEXT} H&M"}
    assert [row["item"] for row in rows(tmp_path / "bad")] == [address.encode() for address in ADDRESSES[4:]]


def test_a_field_of_a_struct_gives_several_columns_each_with_its_policy(decant, tmp_path, route):
    write(tmp_path / "in/a.parquet", id=[1, 2, 3], hit=[{"url": f"/?q={CUT}&p=2"}, None, {"url": f"q={GBK}"}])
    command = EXTRACT.replace("item", "hit.url") + " --extract page=hit.url:p --on-undecodable term=null"
    decant(command, "--route", route)
    assert [(row["term"], row["page"]) for row in rows(tmp_path / "out")] == [(None, "2"), (None, None), (TEXT, None)]


def test_parameter_replaces_the_address(decant, tmp_path, route):
    write_items(tmp_path / "in/a.parquet", *ADDRESSES)
    decant("clean --input IN --output OUT --quarantine BAD --columns item --parameter wd,q --route", route)
    assert {row["id"]: row["item"] for row in rows(tmp_path / "out")} == TERMS


def test_in_place_the_column_is_added_once(decant, tmp_path):
    write_items(tmp_path / "in/a.parquet", *ADDRESSES)
    command = EXTRACT.replace("--output OUT", "--in-place")
    decant(command)
    assert decant(command).summary["status"] == "already_clean"
    decant(REPLAY_IN_PLACE)
    assert terms(tmp_path / "in") == TERMS | {5: BIG5_TEXT}


def test_from_a_raw_log(decant, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.csv").write_bytes(f"id,item\n1,/s?q={TEXT}+1\n2,/s?q={CUT}\n3\n".encode("gbk"))
    decant(EXTRACT)
    assert rows(tmp_path / "out") == [{"id": "1", "item": f"/s?q={TEXT}+1", "term": f"{TEXT} 1"}]
    assert len(rows(tmp_path / "bad")) == 2


def test_into_a_table_within_the_length_of_its_column(decant, tmp_path, spark):
    write_items(tmp_path / "in/a.parquet", f"/s?q={GBK}", "/s?q=red+shoes")
    spark.sql("CREATE TABLE searches (id BIGINT, item STRING, term VARCHAR(5)) STORED AS PARQUET")
    decant(EXTRACT.replace("OUT", "table:searches"))
    assert [tuple(row) for row in spark.table("searches").collect()] == [(1, f"/s?q={GBK}", TEXT)]
    assert ids(tmp_path / "bad") == [2]
    spark.sql("DROP TABLE searches")


@pytest.mark.parametrize(
    ("extract", "message"),
    [
        ("term=item", "takes NEW=COLUMN:NAME,NAME"),
        ("term=item:wd,", "must be a name"),
        ("term=itme:wd", "Did you mean 'item'?"),
        ("ID=item:wd", "the name is taken"),
        ("term=tags:wd", "can hold several"),
    ],
)
def test_a_wrong_extraction_is_refused(decant, tmp_path, extract, message):
    write_items(tmp_path / "in/a.parquet", "x", tags=pa.array([["x"]]))
    assert message in decant(EXTRACT.replace("term=item:wd,q", extract), expect=2).error
