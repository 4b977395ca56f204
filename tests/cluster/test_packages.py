"""What is shipped leaves the platform's Spark alone."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.cluster.processes import PARTS, run
from tests.support import GBK, TEXT, items, write_items


def test_the_packed_environment_holds_no_spark(unpacked):
    names = {path.name for path in (unpacked.parents[1] / "lib").iterdir()}
    assert {"decant", "numba", "pyarrow"} <= names
    assert not {"pyspark", "py4j"} & names


def test_the_launcher_names_the_python_that_it_lacks(tmp_path, unpacked):
    log = run([unpacked, "-V"], tmp_path / "log", {"PATH": tmp_path}, expected_code=127)
    assert f"needs Python 3.{sys.version_info.minor}" in log


def test_installing_beside_a_platforms_spark_adds_no_other(tmp_path, dist):
    # As on a platform, Spark can be imported, but pip has no record of it.
    (tmp_path / "platform").mkdir()
    for package in ("pyspark", "py4j"):
        (tmp_path / "platform" / package).symlink_to(PARTS / "spark" / package)
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    next(tmp_path.glob("venv/lib/*/site-packages")).joinpath("platform.pth").write_text(str(tmp_path / "platform"))
    python = tmp_path / "venv/bin/python"

    install = [python, "-m", "pip", "install", "--no-compile", "--report", "report.json", *dist.glob("*.whl")]
    run(install, tmp_path / "pip.log", os.environ)
    installed = {entry["metadata"]["name"] for entry in json.loads((tmp_path / "report.json").read_text())["install"]}
    assert "spark-decant" in installed
    assert not {"pyspark", "pyspark-client", "py4j"} & installed
    found = run(
        [python, "-c", "import decant.jobs.cli.runner, pyspark; print(pyspark.__file__)"], tmp_path / "import.log", {}
    )
    assert str(tmp_path / "platform/pyspark") in found


def test_the_wheel_has_one_top_level_name(dist):
    names = {name.partition("/")[0] for name in zipfile.ZipFile(next(dist.glob("*.whl"))).namelist()}
    assert {name for name in names if not name.endswith(".dist-info")} == {"decant"}


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_it_runs_beside_a_users_own_jobs_and_udfs(tmp_path, dist, origin):
    requirement = next(dist.glob("*.whl")) if origin == "wheel" else f"git+{Path(__file__).parents[2].as_uri()}"
    run(
        [sys.executable, "-m", "pip", "install", "--no-deps", "--target", "site", requirement],
        tmp_path / "pip.log",
        os.environ,
    )
    for name in ("jobs", "udfs"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").write_text("OWNER = 'user'")
    write_items(tmp_path / "in/a.parquet", GBK)
    program = (
        "import sys, decant, jobs, udfs; from decant.jobs.cli import main;"
        "assert (jobs.OWNER, udfs.OWNER) == ('user', 'user') and '/site/' in decant.__file__;"
        "sys.exit(main('clean --input in --output out --quarantine bad --columns item'.split()))"
    )
    run([sys.executable, "-c", program], tmp_path / "log", os.environ | {"PYTHONPATH": f"{tmp_path}:{tmp_path}/site"})
    assert items(tmp_path / "out") == [TEXT]
