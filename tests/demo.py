"""Show what `make demo` did: before, after and the quarantine."""

import sys
from pathlib import Path

import pyarrow.parquet as pq

from decant.jobs.reporting.terminal import show, table

folder = Path(sys.argv[1])
for title, name in (("Before", "purchases.parquet"), ("After", "clean")):
    rows = pq.read_table(folder / name, columns=["order_id", "item", "query"]).sort_by("order_id")[:6].to_pylist()
    show(["", title, *table([list(rows[0]), *([str(value) for value in row.values()] for row in rows)])])

rejected = [
    [str(row["order_id"]), error["column"], row[error["column"]].decode(), error["reason"], error["detail"]]
    for row in pq.read_table(folder / "quarantine").sort_by("order_id")[:4].to_pylist()
    for error in row["_errors"]
]
show(["", "Quarantine", *table([["order_id", "column", "original", "reason", "detail"], *rejected])])
