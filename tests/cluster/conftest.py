import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.cluster.processes import LOOPBACK, ROOT
from tests.cluster.servers import JAVA, SPARK_HOME, hadoop_cluster, s3_server
from tests.conftest import QUICK_JVM

STAY_LOCAL = {
    "SPARK_LOCAL_IP": LOOPBACK,
    "SPARK_LOCAL_HOSTNAME": "localhost",
    # No S3 client may go looking for a real identity.
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_REGION": "us-east-1",
    "AWS_ACCESS_KEY_ID": "unused-key",
    "AWS_SECRET_ACCESS_KEY": "unused-secret",
}
os.environ.update(STAY_LOCAL)
pytest.register_assert_rewrite("tests.cluster.events")


@pytest.fixture(scope="session")
def dist(tmp_path_factory):
    """What `make dist` built, away from the checkout."""
    return shutil.copytree(ROOT / os.environ.get("DECANT_DIST", "dist"), tmp_path_factory.mktemp("shipped") / "dist")


@pytest.fixture(scope="session")
def unpacked(dist):
    """The packed environment, read-only. Gives its launcher."""
    folder = dist.parent / "decant"
    folder.mkdir()
    subprocess.run(["tar", "-xzf", dist / "decant-env.tar.gz", "-C", folder], check=True)
    subprocess.run(["chmod", "-R", "a-w", folder], check=True)
    yield folder / "bin/python"
    subprocess.run(["chmod", "-R", "u+w", folder], check=True)


@pytest.fixture(scope="session")
def node_env(tmp_path_factory):
    """The environment of a cluster's machine: Spark, Java, a Python with no packages, and no HOME."""
    folder = tmp_path_factory.mktemp("node")
    venv.create(folder / "python", symlinks=True)
    assert subprocess.run([folder / "python/bin/python3", "-c", "import numpy"], capture_output=True).returncode
    (folder / "tmp").mkdir()
    return {
        **STAY_LOCAL,
        "PATH": f"{folder}/python/bin:{SPARK_HOME}/bin:/usr/bin:/bin",
        "JAVA_HOME": Path(shutil.which(JAVA) or sys.exit("The cluster tests need a JDK.")).resolve().parents[1],
        "JAVA_TOOL_OPTIONS": QUICK_JVM,
        "SPARK_HOME": SPARK_HOME,
        "TMPDIR": folder / "tmp",
        "SPARK_LOCAL_DIRS": folder / "tmp",
    }


@pytest.fixture(scope="session")
def hdfs(tmp_path_factory, node_env):
    with hadoop_cluster(tmp_path_factory.mktemp("hadoop"), node_env) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def s3(tmp_path_factory, node_env):
    with s3_server(tmp_path_factory.mktemp("s3"), node_env) as server:
        yield server
