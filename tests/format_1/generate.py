"""Write stored.tar.gz: what the release of format version 1 leaves behind, after whole and interrupted runs.

Run it with that release on the path: `git archive f21f475 | tar -x -C DIR; cd DIR; PYTHONPATH=. python THIS_FILE`.
"""

import shutil
import tarfile
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from jobs.session import start_spark
from jobs.store import Store
from jobs.tables import Table

from jobs.cli import main
from tests.support import BIG5, CUT, GBK, write_items

ROOT = Path("/tmp/format-1")
FOLDERS = "--input {0}/in --output {0}/out --quarantine {0}/bad"
IN_PLACE = "clean --input {0}/in --in-place --quarantine {0}/bad --columns item"
TABLES = "--output table:{1}.clean --quarantine table:{1}.bad --staging {0}/state"
CHARSETS = " --charsets utf-8,gbk,big5"
CLEAN, CLEAN_TABLES = f"clean {FOLDERS} --columns item", f"clean --input {{0}}/in {TABLES} --columns item"
# The commands of each scenario, and before which call of which method the last one is killed.
SCENARIOS = {
    "folders": ([CLEAN], None),
    "folders_killed": ([CLEAN, CLEAN + CHARSETS], (Store, "rename", 6)),
    "replay_killed": ([CLEAN, "replay --output {0}/out --quarantine {0}/bad" + CHARSETS], (Store, "rename", 6)),
    "in_place": ([IN_PLACE], None),
    "in_place_killed": ([IN_PLACE], (Store, "rename", 7)),
    "tables": ([CLEAN_TABLES], None),
    "tables_killed": ([CLEAN_TABLES, CLEAN_TABLES + CHARSETS], (Table, "overwrite", 1)),
    "table_replay_killed": ([CLEAN_TABLES, f"replay {TABLES}{CHARSETS}"], (Table, "overwrite", 2)),
}


@contextmanager
def killed(owner, method, occurrence):
    original, calls = getattr(owner, method), []

    def call(*arguments):
        calls.append(arguments)
        if len(calls) == occurrence:
            raise KeyboardInterrupt
        return original(*arguments)

    with patch.object(owner, method, call):
        yield
    assert len(calls) == occurrence


if __name__ == "__main__":
    shutil.rmtree(ROOT, ignore_errors=True)
    spark = start_spark({}, verbose=False)
    for name, (commands, kill) in SCENARIOS.items():
        spark.sql(f"CREATE DATABASE old_{name} LOCATION '{ROOT / name}/db'")
        for day in (1, 2):
            write_items(ROOT / name / f"in/dt={day}/a.parquet", GBK, BIG5, CUT, first_id=10 * day)
        *earlier, last = (command.format(ROOT / name, f"old_{name}").split() for command in commands)
        assert not any(map(main, earlier))
        if kill:
            with killed(*kill):
                main(last)
        else:
            assert main(last) == 0
    with tarfile.open(Path(__file__).with_name("stored.tar.gz"), "w:gz") as archive:
        for path in sorted(path for path in ROOT.rglob("*") if path.is_file() and path.suffix != ".crc"):
            archive.add(path, path.relative_to(ROOT))
