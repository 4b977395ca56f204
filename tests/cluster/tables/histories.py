"""`make test-histories`: 210 random histories, each checked against the model after every step."""

import pytest

from tests.databases import only
from tests.model import Folders, History, Tables


@pytest.mark.parametrize("seed", range(100, 185))
@pytest.mark.parametrize("in_place", [False, True])
def test_folders(decant, tmp_path, in_place, seed):
    History(Folders(tmp_path, in_place), decant, seed).play(12)


@pytest.mark.parametrize("seed", range(100, 108))
@only("hive", "orc", "spark", "delta", "iceberg")
def test_tables(db, decant, seed):
    History(Tables(db), decant, f"{db.kind} {seed}").play(10)
