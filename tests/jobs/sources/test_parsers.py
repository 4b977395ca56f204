"""The parsers beside Python's own writers, and the two routes beside each other, on seeded random logs."""

import csv
import io
import json
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest

from decant.jobs.storage.session import session_settings
from tests.jobs.sources.fuzz import LOGS, hostile_log
from tests.support import CLEAN, rows

PIECES = [
    '"',
    '""',
    ",",
    ";",
    "\t",
    "\n",
    "\r\n",
    "\r",
    " ",
    "\\",
    "a",
    "007",
    "轮回石",
    "é",
    "😀",
    "%C2",
    "\x01",
    "|+|",
]


def random_text(chance):
    return "".join(chance.choices(PIECES, k=chance.randint(0, 4)))


@pytest.mark.parametrize("seed", range(40))
def test_delimited_text_is_read_as_python_writes_it(parse, small_cuts, seed):
    chance, written = random.Random(seed), io.StringIO()
    names, delimiter = [f"c{n}" for n in range(chance.randint(1, 5))], chance.choice(",;\t|")
    table = [[random_text(chance) for _ in names] for _ in range(100)]
    table = [row for row in table if "".join(row).strip()]  # An empty row is none.
    quoting, ending = chance.choice([(csv.QUOTE_MINIMAL, "\r\n"), (csv.QUOTE_ALL, "\r\n"), (csv.QUOTE_ALL, "\n")])
    csv.writer(written, delimiter=delimiter, quoting=quoting, lineterminator=ending).writerows([names, *table])
    empty = "" if quoting == csv.QUOTE_ALL else None
    found = parse(
        written.getvalue().encode(chance.choice(["utf-8", "utf-8-sig", "utf-16"])), "csv", delimiter=delimiter
    )
    assert found == [{name: value or empty for name, value in zip(names, row, strict=True)} for row in table]


def random_shape(chance, depth=0):
    roll = chance.random() if depth else 0
    if roll < 0.25 and depth < 4:
        return {f"k{n}{random_text(chance)}": random_shape(chance, depth + 1) for n in range(chance.randint(1, 4))}
    return [random_shape(chance, depth + 1)] if roll < 0.5 and depth < 4 else None


def random_value(chance, shape, is_full=False):
    if isinstance(shape, dict):
        keys = chance.sample(list(shape), len(shape) if is_full else chance.randint(0, len(shape)))
        return {
            key: random_value(chance, shape[key], is_full) if is_full or chance.random() < 0.9 else None for key in keys
        }
    if isinstance(shape, list):
        return [random_value(chance, shape[0], is_full) for _ in range(chance.randint(is_full, 3))]
    return chance.choice([random_text(chance), None, True, -7, 10**30, chance.random(), 1e-9, float("nan")])


def as_parsed(value, shape):
    if value is None:
        return None
    if isinstance(shape, dict):
        return {key: as_parsed(value.get(key), inner) for key, inner in shape.items()}
    if isinstance(shape, list):
        return [as_parsed(item, shape[0]) for item in value]
    return value if isinstance(value, str) else json.dumps(value)


@pytest.mark.parametrize("seed", range(40))
def test_json_lines_are_read_as_python_writes_them(parse, small_cuts, seed):
    chance = random.Random(seed)
    shape = random_shape(chance)
    values = [random_value(chance, shape, is_full=line == 50) for line in range(60)]
    styles = [{"ensure_ascii": False}, {}, {"separators": (",", ":")}]
    found = parse("\n".join(json.dumps(value, **chance.choice(styles)) for value in values), "jsonl")
    assert found == [as_parsed(value, shape) for value in values]


@pytest.mark.parametrize("log_format", LOGS)
def test_cuts_change_nothing(parse, request, log_format):
    logs = [hostile_log(random.Random(seed), log_format) for seed in range(10)]
    whole = [parse(log, log_format) for log in logs]
    request.getfixturevalue("small_cuts")
    assert [parse(log, log_format) for log in logs] == whole


@pytest.mark.parametrize("log_format", LOGS)
def test_both_routes_give_the_same_rows(decant, spark, tmp_path, monkeypatch, in_workers, log_format):
    chance, results = random.Random(log_format), []
    (tmp_path / "in").mkdir()
    for number in range(3):
        (tmp_path / f"in/{number} 日志").write_bytes(hostile_log(chance, log_format, lines=300))
    command = CLEAN.replace("item", LOGS[log_format][0]) + f" --format {log_format} --max-quarantined 100%"
    for route in ("arrow", "udf"):
        if route == "udf":  # As on a store that only Spark can read.
            monkeypatch.setattr("decant.jobs.sources.text.survey.HADOOP_ONLY", ("日志",))
        with session_settings(spark, {"spark.sql.files.maxPartitionBytes": "5000"}):
            summary = decant(command).summary
        outputs = [
            sorted(repr(row | {"_run_id": "", "_quarantined_at": ""}) for row in rows(tmp_path / name))
            for name in ("out", "bad")
        ]
        assert summary["route"] == route and all(outputs)
        results.append(outputs)
    assert results[0] == results[1]


def test_a_fuzz_run_stays_within_bounds():
    command, environment = [sys.executable, "-m", "tests.jobs.sources.fuzz"], os.environ | {"NUMBA_BOUNDSCHECK": "1"}
    done = subprocess.run(command, cwd=Path(__file__).parents[3], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
