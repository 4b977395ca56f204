"""Values and helpers that the job's tests share. Results are read with pyarrow, which Decant's Spark does not touch."""

import os
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

GBK, UTF8, TEXT = "%C2%D6%BB%D8%CA%AF", "%E8%BD%AE%E5%9B%9E%E7%9F%B3", "轮回石"
CUT = "%E8%BD%AE%E5%9B%9E%E7%9F"
BIG5, BIG5_TEXT = "%BBO%C6W%A4j%BE%C7", "臺灣大學"

CLEAN = "clean --input IN --output OUT --quarantine BAD --columns item"
IN_PLACE = "clean --input IN --in-place --quarantine BAD --columns item"
REPLAY = "replay --output OUT --quarantine BAD --charsets utf-8,gbk,big5"
REPLAY_IN_PLACE = REPLAY.replace("OUT", "IN")

SHARED = Path(__file__).parents[2] / "shared"


def write(path, table=None, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns) if table is None else table, path)


def write_items(path, *items, first_id=1, **others):
    ids = pa.array(range(first_id, first_id + len(items)), pa.int64())
    write(path, id=ids, item=pa.array(items, pa.string()), **others)


def data_files(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return sorted(path for path in files if not any(part[0] in "._" for part in path.relative_to(folder).parts))


def rows(folder):
    found = [row for path in data_files(folder) for row in pq.ParquetFile(path).read().to_pylist()]
    return sorted(found, key=lambda row: str(row.get("id")).zfill(12))


def ids(folder):
    return [row["id"] for row in rows(folder)]


def items(folder):
    return [row["item"] for row in rows(folder)]


def contents(folder):
    """Each row's partition folder, id and item."""
    return sorted(
        (str(path.parent.relative_to(folder)), row["id"], row["item"])
        for path in data_files(folder)
        for row in pq.ParquetFile(path).read().to_pylist()
    )


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def leftovers(root):
    return [*root.glob("*/.decant/staging/*"), *root.glob("*/.decant/claims/*")]


def dying_once(work, marker):
    """Kill the Python worker after the work is done, when a first attempt has files and counts to leave behind."""

    def attempt(*arguments):
        result = work(*arguments)
        if not marker.exists():
            marker.touch()
            os.kill(os.getpid(), 9)
        return result

    return attempt
