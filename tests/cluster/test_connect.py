import sys

import pyarrow.parquet as pq

from tests.cluster.events import CLEANED_WITH_BIG5, assert_outputs, events, expected_clean, read_events, write_events
from tests.cluster.processes import LOOPBACK, ROOT, free_port, is_listening, run, running
from tests.cluster.submitting import SMALL, conf_flags


def test_split_the_udf_and_the_sql_functions_work_over_spark_connect(tmp_path, node_env, unpacked):
    items, port = events(600), free_port()
    write_events(tmp_path / "raw", items)
    properties = SMALL | {"spark.connect.grpc.binding.address": LOOPBACK, "spark.connect.grpc.binding.port": port}
    command = ["spark-submit", "--master", "local[2]", *conf_flags(properties)]
    command += ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer"]
    with running(command, tmp_path / "server.log", node_env | {"PYSPARK_PYTHON": unpacked}) as server:
        server.wait_until(lambda: is_listening(port))
        client = [sys.executable, ROOT / "tests/cluster/connect_client.py", f"sc://{LOOPBACK}:{port}", tmp_path]
        run(client, tmp_path / "client.log", {"PYTHONPATH": ROOT})

    assert_outputs(tmp_path, items)
    assert set(pq.read_table(tmp_path / "bad")["_source_file"].to_pylist()) == {f"file:{tmp_path}/raw/part-0.parquet"}
    assert read_events(tmp_path / "decoded") == expected_clean(items, CLEANED_WITH_BIG5)
    assert read_events(tmp_path / "by_sql") == expected_clean(items, CLEANED_WITH_BIG5)
