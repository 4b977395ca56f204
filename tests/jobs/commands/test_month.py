"""A month in the life of a table, with every row accounted for at each step."""

import csv
import itertools
import re
import shlex
from pathlib import Path

import pytest

from tests.model import Folders, Row, Tables
from tests.support import BIG5, BIG5_TEXT, CUT, GBK, TEXT, data_files, write_items

UNCLEAR, SETTLED = "%C3%A8", "猫"
USUAL = [GBK] * 4 + ["plain", BIG5, UNCLEAR, CUT]


def fill_in(review):
    table = list(csv.DictReader(review.read_text("utf-8-sig").splitlines()))
    with review.open("w", encoding="gbk", errors="replace", newline="") as file:
        writer = csv.DictWriter(file, table[0])
        writer.writeheader()
        writer.writerows(row | {"correction": row["gbk"] * (row["value"] == UNCLEAR)} for row in table)


@pytest.mark.parametrize("kind", ["folder", "hive"])
def test_a_month(decant, tmp_path, db, kind):
    world, ids = Folders(tmp_path) if kind == "folder" else Tables(db), itertools.count()
    sides = f"--output {world.names['clean']} --quarantine {world.names['bad']}"
    clean, replay = f"clean --input {world.names['raw']} {sides} --columns item", f"replay {sides}"
    loaded, cleaned, readable = [], [], {GBK: TEXT, "plain": "plain"}

    def load(days, items=USUAL):
        new = [Row(day, next(ids), item, "note") for day in days for item in items]
        world.add_all("raw", new)
        loaded.extend(new)

    def run(command, days=(), expect=0):
        """`days` are those that the command is to clean."""
        summary = decant(command, expect=expect).summary
        cleaned.extend(row for row in loaded if row.day in days and row not in cleaned)
        good = [tuple(row._replace(item=readable[row.item])) for row in cleaned if row.item in readable]
        bad = [tuple(row._replace(item=row.item.encode())) for row in cleaned if row.item not in readable]
        assert (sorted(world.read("clean")), sorted(world.read("bad"))) == (sorted(good), sorted(bad))
        assert not days or list(summary["partitions"]) == [f"dt={day}" for day in days]
        return summary

    load(range(1, 27))
    assert run(f"{clean} --partition dt=1..24 --dry-run")["rows_in"] == 24 * len(USUAL)
    run(f"{clean} --partition dt=1..24", range(1, 25))
    run(f"{clean} --new-only", [25, 26])
    assert (run(f"{clean} --new-only")["status"], run(f"{clean} --new-only")["rows_in"]) == ("already_clean", 0)

    load([27, 3])  # With late rows for the third.
    world.drop("raw", 1)
    assert run(f"{clean} --new-only", [3, 27])["partitions_unchanged"] == 24

    load([28, 30, 31], [GBK] * 400)
    load([29], [BIG5] * 20)
    assert run(f"{clean} --new-only", expect=3)["partitions_over_limit"] == ["dt=29"]
    readable[BIG5] = BIG5_TEXT
    run(f"{replay} --charsets utf-8,gbk,big5")
    run(f"{clean} --new-only --charsets utf-8,gbk,big5 --partition dt=28..31", range(28, 32))
    assert run(f"{clean} --new-only --partition dt=1..27")["status"] == "already_clean"

    run(f"{replay} --dry-run --review {tmp_path}/review.csv")
    fill_in(tmp_path / "review.csv")
    readable[UNCLEAR] = SETTLED
    assert run(f"{replay} --corrections {tmp_path}/review.csv")["columns"]["item"]["corrected"] == 28

    if kind == "folder":
        raw, sides = tmp_path / "in", f"--input IN --quarantine {tmp_path}/only-copies"
        before = {path: path.read_bytes() for path in data_files(raw)}
        decant(f"clean --in-place {sides} --columns item --max-quarantined 100%")
        assert not before.keys() & set(data_files(raw))
        decant(f"undo {sides}")
        assert {path: path.read_bytes() for path in data_files(raw)} == before
        assert not data_files(tmp_path / "only-copies")
        assert run(f"{clean} --new-only --partition dt=1..27")["status"] == "already_clean"


def test_the_commands_of_the_docs(decant, tmp_path):
    page = (Path(__file__).parents[3] / "docs/every-day.md").read_text()
    # Spark's working directory is not this process's, so each name becomes a full path.
    in_full = re.compile(r'(?<=[" ])(raw|raw-bad|bad|\w+\.(toml|csv|html))(?=[" \n]|$)|(?<=")clean(?=")')
    page = in_full.sub(lambda name: str(tmp_path / name[0]), page)
    (tmp_path / "job.toml").write_text(re.search(r"```toml\n(.*?)```", page, re.S)[1])
    for day in range(1, 32):
        write_items(tmp_path / f"raw/dt=2027-01-{day:02}/a.parquet", *USUAL)
    statuses = []
    for command in re.findall(r"^decant (.*)", page, re.M):
        if "--corrections" in command:
            fill_in(tmp_path / "review.csv")
        first, *rest = shlex.split(command)
        statuses.append(decant(first, *rest).summary["status"])
    assert statuses == ["dry_run", *["published"] * 4, "dry_run", "published", "published", "undone"]
    assert "By partition" in (tmp_path / "backfill.html").read_text()
