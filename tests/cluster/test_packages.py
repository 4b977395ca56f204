"""What is shipped leaves the platform's Spark alone."""

import json
import os
import subprocess
import sys

from tests.cluster.processes import PARTS, run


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
