"""The data of the cluster tests, and what must become of it. pyarrow writes and reads it, never the job's code."""

import json

import pyarrow as pa
import pyarrow.parquet as pq

GBK, UTF8 = "%C2%D6%BB%D8%CA%AF", "%E8%BD%AE%E5%9B%9E%E7%9F%B3"
CUT_OFF, BIG5 = "%E8%BD%AE%E5%9B%9E%E7%9F", "%BBO%C6W%A4j%BE%C7"
VALUES = [GBK, UTF8, "C++", None, CUT_OFF, BIG5]
CLEANED = {GBK: "轮回石", UTF8: "轮回石", "C++": "C++", None: None}
CLEANED_WITH_BIG5 = CLEANED | {BIG5: "臺灣大學"}
FIRST_DAY, SECOND_DAY = "2027-01-01", "2027-01-02"


def events(count, first_id=0):
    """Items by id."""
    return {number: VALUES[number % len(VALUES)] for number in range(first_id, first_id + count)}


def write_events(folder, items, files=1):
    folder.mkdir(parents=True)
    rows = list(items.items())
    for number in range(files):
        ids, values = zip(*rows[number::files], strict=True)
        pq.write_table(pa.table({"id": ids, "item": pa.array(values, pa.string())}), folder / f"part-{number}.parquet")


def read_events(folder):
    table = pq.read_table(folder, columns=["id", "item"]).sort_by("id")
    return list(zip(table["id"].to_pylist(), table["item"].to_pylist(), strict=True))


def expected_clean(items, cleaned=CLEANED):
    return [(number, cleaned[item]) for number, item in sorted(items.items()) if item in cleaned]


def expected_quarantine(items, cleaned=CLEANED):
    return [(number, item.encode()) for number, item in sorted(items.items()) if item not in cleaned]


def expected_counts(items):
    clean = len(expected_clean(items))
    return {"rows_in": len(items), "rows_clean": clean, "rows_quarantined": len(items) - clean}


def assert_outputs(folder, items, cleaned=CLEANED):
    """Each row is in `clean` or `bad` under the folder, exactly once and with the right value."""
    assert read_events(folder / "clean") == expected_clean(items, cleaned)
    assert read_events(folder / "bad") == expected_quarantine(items, cleaned)


def checked_summary(file, items):
    summary = json.loads(file.read_text())
    counts = expected_counts(items)
    assert {name: summary[name] for name in counts} == counts
    return summary


def clean_arguments(base):
    """A third of the rows are bad on purpose, so the reject limit is lifted."""
    places = {"input": "raw", "output": "clean", "quarantine": "bad", "summary": "summary.json"}
    return ["clean", *(f"--{flag}={base}/{name}" for flag, name in places.items()), "--max-quarantined=100%"]
