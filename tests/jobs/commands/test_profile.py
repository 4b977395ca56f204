import re
import shlex
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import msgspec
import pyarrow.parquet as pq
import pytest

from decant.jobs.cli import main
from tests.sample import wide_purchases
from tests.support import BIG5, CLEAN, CUT, GBK, TEXT, UTF8, items, rows, snapshot, write, write_items


def test_profile_counts_every_text_column_and_writes_nothing(decant, tmp_path, route):
    write(tmp_path / "in/a.parquet", id=range(6), item=[UTF8, GBK, GBK, "%D6%D0%CE%C4", BIG5, "x"], city=["北京"] * 6)
    before = snapshot(tmp_path)
    result = decant("profile --input IN --route", route)
    assert snapshot(tmp_path) == before
    item, city = result.summary["columns"].values()
    assert (item["plain"], item["charsets"], item["likely_charsets"]) == (1, {"gbk": 3, "utf-8": 1}, {"big5": 1})
    assert (item["examples"][0], city["plain"]) == ({"before": GBK, "charset": "gbk", "after": TEXT}, 6)
    config = msgspec.toml.decode(result.out.partition("# Suggested config")[2])
    assert (config["columns"], config["column"]["item"]["charsets"]) == (["item"], ["utf-8", "gbk", "big5"])


def test_the_config_does_no_worse_than_the_defaults_on_a_column_fed_by_several_encoders(decant, tmp_path):
    write_items(tmp_path / "in/a.parquet", *[f"{GBK}%20{GBK}"] * 50, *[f"{UTF8}+{UTF8}"] * 5, f"{TEXT} {TEXT}")
    decant("profile --input IN --write-config", tmp_path / "c.toml")
    decant("clean --output OUT --quarantine BAD --config", tmp_path / "c.toml")
    assert set(items(tmp_path / "out")) == {f"{TEXT} {TEXT}"}


def test_profile_names_the_kinds_of_value_and_the_parameters_with_encoded_text(decant, tmp_path, route):
    addresses = [f"GET /s?wd={GBK}&sign=a%3D HTTP/1.1", f"wd={UTF8}; city={GBK}"]
    write_items(tmp_path / "in/a.parquet", *addresses, f'{{"a":"{GBK}"}}', GBK, None)
    result = decant("profile --input IN --route", route, "--report", tmp_path / "report.html")
    item = result.summary["columns"]["item"]
    assert (item["shapes"], item["encoded_parameters"]) == ({"address": 2, "json": 1, "text": 1}, {"wd": 2, "city": 1})
    for shown in (result.out, (tmp_path / "report.html").read_text(encoding="utf-8")):
        assert "Holds 50% addresses" in shown and "Parameters with encoded text: wd, city." in shown


def test_profile_finds_stored_mojibake_and_its_config_repairs_it(decant, tmp_path, route):
    garbled = TEXT.encode("gbk").decode("latin-1")
    write_items(tmp_path / "in/a.parquet", garbled, "锟斤拷锟斤拷", "SÃO PAULO", city=["São Paulo", "浣熊", TEXT])
    result = decant("profile --input IN --route", route, "--write-config", tmp_path / "c.toml")
    assert "Values stored as mojibake: 1." in result.out
    assert msgspec.toml.decode(result.summary["config"])["column"] == {"item": {"repair": "all"}}

    result = decant("clean --output OUT --quarantine BAD --config", tmp_path / "c.toml")
    assert items(tmp_path / "out") == [TEXT, "SÃO PAULO"]
    item = result.summary["columns"]["item"]
    assert (item["guesses"], item["reasons"]) == ({"repaired": 1}, {"lost_text": 1})
    assert "Repaired, among the decoded values: 1" in result.out


def test_profile_does_not_suggest_a_repair_that_would_only_do_harm(decant, tmp_path):
    others = [TEXT] * 900
    cut, code = ["很好用\ufffd"] * 100, [r"[\u4e00-\u9fa5]"] * 100
    write(tmp_path / "in/a.parquet", cut=cut + others, code=code + others, chance=["ÈÈ", *others, *[TEXT] * 99])
    assert decant("profile --input IN").summary["config"] == ""


def test_one_rare_word_does_not_add_a_charset(decant, tmp_path):
    write_items(tmp_path / "in/a.parquet", *[GBK] * 150, "%BF%D6%C0%C7")  # 恐狼, which looks like Korean.
    summary = decant("profile --input IN").summary
    assert summary["columns"]["item"]["likely_charsets"] == {"euc-kr": 1}
    assert "charsets" not in summary["config"]


def test_a_sample_reads_part_of_the_rows(decant, tmp_path, route):
    write_items(tmp_path / "in/a.parquet", *[GBK] * 20_000)
    assert 800 < decant("profile --input IN --sample 1000 --route", route).summary["rows_in"] < 1200


def test_the_config_for_a_raw_log_says_how_to_read_it(decant, tmp_path):
    (tmp_path / "log.txt").write_text(f"id;item\n1;{GBK}\n2\n")
    reading = ["--input", tmp_path / "log.txt", "--format", "csv", "--delimiter", ";"]
    summary = decant("profile", *reading, "--write-config", tmp_path / "c.toml").summary
    assert summary["columns"]["_raw_record"]["reasons"] == {"malformed_record": 1}
    decant("clean --output OUT --quarantine BAD --config", tmp_path / "c.toml")
    assert rows(tmp_path / "out") == [{"id": "1", "item": TEXT}]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("command", ["profile --input IN", CLEAN + " --max-quarantined 0"])
def test_values_stay_text_in_the_report_and_on_the_terminal(decant, tmp_path, command):
    markup, controls = "<script>alert(1)</script>", "\x1b[2J\u202e"
    write(tmp_path / "in/a.parquet", **{"item": [f"{markup}{controls}{CUT}", "%3Cimg%3E" + GBK], "<b>": [GBK, ""]})
    result = decant(command, "--report", tmp_path / "report.html", expect=3 if "clean" in command else 0)
    page = Page((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert not page.tags & {"script", "img", "b"}
    assert markup in page.text and f"<img>{TEXT}" in page.text
    assert "\\x1b[2J\\u202e" in result.out and not set("\x1b\u202e") & set(result.out + page.text)


def test_explain_shows_both_readings_and_starts_no_spark():
    program = "import sys; from decant.jobs.cli import main; main(sys.argv[1:]); assert 'pyspark' not in sys.modules"
    command = [sys.executable, "-X", "utf8", "-c", program, "explain", "%CD%BC%C6%AC"]
    shown = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout
    assert "CD BC C6 AC" in shown and "ͼƬ" in shown and "Result: 图片" in shown
    assert re.search(r"\*\s+gbk", shown)


def test_explain_names_the_reason(capsys):
    assert main(["explain", BIG5]) == 0
    assert "Quarantined as unlisted_charset: looks like big5" in capsys.readouterr().out


def test_the_tutorial(spark, tmp_path, monkeypatch, capsys):
    """Run the page's own commands, and find in their output each line that it shows."""
    page = (Path(__file__).parents[3] / "docs/tutorial.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "build/tutorial/purchases.parquet", wide_purchases())
    blocks = re.findall(r"```(console|python)\n(.*?)```", page, re.S)
    assert len(blocks) >= 5
    for language, block in blocks:
        if language == "python":
            exec(block, {})
            expected = re.findall(r"^# (.*)", block, re.M)
        else:
            command, *expected = block.replace("\\\n", "").splitlines()
            # This JVM started in another folder, so relative paths are completed here.
            words = [str(tmp_path / word) if word.startswith("build/") else word for word in shlex.split(command)[2:]]
            assert main(words) == 0
        shown = " ".join(capsys.readouterr().out.split())
        for line in expected:
            assert line.strip() == "..." or " ".join(line.split()) in shown
    assert pq.read_table("build/tutorial/clean").num_rows + pq.read_table("build/tutorial/quarantine").num_rows == 1000
