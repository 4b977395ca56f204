"""A failed run says so, in its exit code and in its summary."""

import gzip
import json

import pyarrow as pa
import pytest
from pyarrow import orc

from decant.jobs.cli import main
from decant.jobs.publishing.claims import Claims
from decant.jobs.storage.store import Store
from tests.support import CLEAN, CUT, GBK, ids, write_items


@pytest.fixture
def summary(decant, tmp_path):
    """The summary file of a run that published."""
    write_items(tmp_path / "in/a.parquet", GBK, CUT)
    decant(CLEAN, "--summary", path := tmp_path / "summary.json")
    return path


@pytest.mark.parametrize(
    ("flags", "cause"),
    [(["--columns", "itme"], "no column 'itme'"), (["--charsets", "gkb"], "gkb"), (["--colums"], "Unknown option")],
)
def test_a_failure_replaces_the_last_success(decant, summary, flags, cause):
    decant(CLEAN, "--summary", summary, *flags, expect=2)
    written = json.loads(summary.read_text())
    assert (written["status"], cause in written["error"]) == ("failed", True)


def test_a_run_that_is_killed_leaves_no_success_either(decant, summary, before_publishing):
    statuses = []
    before_publishing(lambda: statuses.append(json.loads(summary.read_text())["status"]))
    decant(CLEAN, "--summary", summary)
    assert [*statuses, json.loads(summary.read_text())["status"]] == ["running", "published"]


def test_the_default_summary_fails_too(spark, tmp_path):
    write_items(tmp_path / "in/a.parquet", GBK)
    command = [
        "clean",
        "--columns=item",
        f"--input={tmp_path}/in",
        f"--output={tmp_path}/out",
        f"--quarantine={tmp_path}/bad",
    ]
    assert main(command) == 0
    (tmp_path / "in").rename(tmp_path / "gone")
    assert main(command) == 2
    assert [json.loads(path.read_text())["status"] for path in tmp_path.glob("out/*/summaries/*")] == ["failed"]


def test_a_failure_overwrites_nothing_but_an_older_summary(decant, tmp_path, summary, before_publishing):
    (tmp_path / "notes.json").write_text("mine")
    for flags in (["--columns", "itme"], ["--colums"]):
        decant(CLEAN, "--summary", tmp_path / "notes.json", *flags, expect=2)
    assert (tmp_path / "notes.json").read_text() == "mine"
    before_publishing(lambda: decant(CLEAN, "--summary", summary))
    decant(CLEAN, "--summary", summary, expect=4)
    assert json.loads(summary.read_text())["status"] == "published"


def test_a_damaged_page_is_named(decant, tmp_path, route):
    write_items(tmp_path / "in/a.parquet", *map(str, range(1000)))
    content = (tmp_path / "in/a.parquet").read_bytes()
    (tmp_path / "in/a.parquet").write_bytes(content[:4] + b"\xff" * 300 + content[304:])
    result = decant(CLEAN, "--route", route, expect=2)
    assert "in/a.parquet" in result.error and result.error.count("decant: ") == 1
    assert result.summary["status"] == "failed"


def test_a_damaged_orc_file_is_named(decant, tmp_path):
    (tmp_path / "in").mkdir()
    orc.write_table(pa.table({"item": [GBK]}), tmp_path / "in/a.orc")
    (tmp_path / "in/b.orc").write_bytes(b"ORC and then nothing")
    assert "b.orc" in decant(CLEAN, expect=2).error


def test_a_log_that_is_cut_short_is_named(decant, tmp_path):
    (tmp_path / "in").mkdir()
    lines = "".join(f"{number},{number**3}\n" for number in range(50_000))
    (tmp_path / "in/a.csv.gz").write_bytes(gzip.compress(f"id,item\n{lines}".encode())[:-100])
    assert "a.csv.gz" in decant(CLEAN, expect=2).error


def test_no_permission_is_not_worth_a_retry(decant, tmp_path, monkeypatch):
    def denied(store, path, *_):
        raise PermissionError(13, "Permission denied", path)

    write_items(tmp_path / "in/a.parquet", GBK)
    monkeypatch.setattr(Store, "make_folder", denied)
    assert f"Permission denied: 'file:{tmp_path}/bad" in decant(CLEAN, expect=2).error


@pytest.mark.parametrize(("newer", "code"), [(CLEAN, 4), (CLEAN.replace("item", "itme"), 0)], ids=["right", "wrong"])
def test_a_newer_command_finishes_a_publish_that_has_just_committed(decant, tmp_path, monkeypatch, newer, code):
    write_items(tmp_path / "in/a.parquet", GBK, CUT)
    make_folder, publish = Store.make_folder, Claims.publish

    def overtaken(store, path):
        monkeypatch.undo()
        decant(newer, expect=None)
        make_folder(store, path)

    def publishing(*arguments):
        monkeypatch.setattr(Store, "make_folder", overtaken)
        publish(*arguments)

    monkeypatch.setattr(Claims, "publish", publishing)
    decant(CLEAN, expect=code)
    assert (ids(tmp_path / "out"), ids(tmp_path / "bad")) == ([1], [2])
