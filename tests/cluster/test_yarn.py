"""YARN cluster mode on HDFS: the driver too runs in a container, with nothing but what was shipped."""

import pytest

from tests.cluster.events import assert_outputs, checked_summary, clean_arguments, events, write_events
from tests.cluster.processes import run
from tests.cluster.servers import LIBHDFS
from tests.cluster.submitting import archive_flags, example_properties, spark_submit

ITEMS = events(600)


@pytest.fixture
def clean_on_yarn(tmp_path, hdfs, node_env, dist):
    def clean(properties):
        base = f"{hdfs.uri}/{tmp_path.name}"
        write_events(tmp_path / "upload/raw", ITEMS, files=2)
        hdfs.upload(tmp_path / "upload", base)
        (tmp_path / "job.toml").write_text('columns = ["item"]')
        options = [*example_properties("yarn"), *archive_flags(dist), "--files", "job.toml", "--num-executors", 1]
        # The node has Spark's jars already, which saves uploading them.
        properties |= {"spark.yarn.jars": f"local:{node_env['SPARK_HOME']}/jars/*"}
        properties |= container_env({name: node_env[name] for name in node_env if name != "SPARK_LOCAL_DIRS"})
        command = spark_submit(dist, options, properties, [*clean_arguments(base), "--config", "job.toml"])
        log = run(command, tmp_path / "submit.log", node_env | {"HADOOP_CONF_DIR": hdfs.settings_folder})
        assert "final status: SUCCEEDED" in log
        hdfs.download(base, tmp_path / "result")
        assert_outputs(tmp_path / "result", ITEMS)
        return checked_summary(tmp_path / "result/summary.json", ITEMS)

    return clean


def container_env(variables):
    prefixes = ("spark.yarn.appMasterEnv", "spark.executorEnv")
    return {f"{prefix}.{name}": value for prefix in prefixes for name, value in variables.items()}


def test_with_libhdfs_the_arrow_route_serves_hdfs(clean_on_yarn):
    summary = clean_on_yarn(container_env(LIBHDFS))
    assert summary["route"] == "arrow", summary["route_reason"]


def test_without_libhdfs_the_udf_route_serves_hdfs_and_the_summary_says_why(clean_on_yarn):
    summary = clean_on_yarn({})
    assert summary["route"] == "udf"
    assert "libhdfs" in summary["route_reason"]
