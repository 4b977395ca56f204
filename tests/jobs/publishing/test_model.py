"""A few random histories. `make test-histories` plays hundreds."""

import pytest

from tests.model import Folders, History, Tables


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("in_place", [False, True])
def test_folders(decant, tmp_path, in_place, seed):
    History(Folders(tmp_path, in_place), decant, seed).play(10)


def test_tables(db, decant):
    History(Tables(db), decant, 0).play(6)
