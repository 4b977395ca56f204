"""Partition runs, reruns and replay on HDFS and S3. One session serves them all, to save a start for each run."""

import pytest
from pyspark.sql import SparkSession

from decant.jobs.cli.spark import prepare_local_environment
from decant.jobs.storage.access import grant, strictest_access
from decant.jobs.storage.listing import list_folder
from decant.jobs.storage.session import session_settings
from decant.jobs.storage.store import Store
from tests.cluster.events import (
    CLEANED,
    CLEANED_WITH_BIG5,
    FIRST_DAY,
    GBK,
    SECOND_DAY,
    assert_outputs,
    checked_summary,
    clean_arguments,
    events,
    write_events,
)
from tests.cluster.processes import run
from tests.cluster.servers import LIBHDFS, S3_JARS
from tests.cluster.submitting import SMALL, spark_submit
from tests.conftest import QUICK_JVM

FIRST, SECOND = events(60), events(90, first_id=60)


@pytest.fixture(scope="module")
def spark(hdfs, s3):
    prepare_local_environment()
    properties = SMALL | s3.properties | {"spark.master": "local[2]", "spark.driver.extraClassPath": S3_JARS}
    properties |= {f"spark.executorEnv.{name}": value for name, value in LIBHDFS.items()}
    properties["spark.driver.extraJavaOptions"] = QUICK_JVM
    session = SparkSession.builder.config(map=properties | {"spark.hadoop.dfs.replication": "1"}).getOrCreate()
    yield session
    session.stop()


@pytest.fixture(params=["hdfs", "s3"])
def store(request):
    return request.getfixturevalue(request.param)


def test_partition_run_rerun_and_replay(decant, store, route, tmp_path):
    base = f"{store.uri}/{tmp_path.name}"
    write_events(tmp_path / f"upload/raw/dt={FIRST_DAY}", FIRST, files=2)
    write_events(tmp_path / f"upload/raw/dt={SECOND_DAY}", SECOND)
    store.upload(tmp_path / "upload", base)

    def check(name, items, cleaned=CLEANED):
        store.download(base, tmp_path / name)
        assert_outputs(tmp_path / name, items, cleaned)

    for day in (FIRST_DAY, SECOND_DAY):
        decant(*clean_arguments(base), "--columns=item", f"--partition=dt={day}", f"--route={route}")
    check("first", FIRST | SECOND)
    assert checked_summary(tmp_path / "first/summary.json", SECOND)["route"] == route

    # The second day is loaded again, with no bad rows.
    write_events(tmp_path / "reload", {1000: GBK})
    store.upload(tmp_path / "reload/part-0.parquet", f"{base}/raw/dt={SECOND_DAY}/part-0.parquet")
    decant(*clean_arguments(base), "--columns=item", f"--partition=dt={SECOND_DAY}", f"--route={route}")
    decant(f"replay --output {base}/clean --quarantine {base}/bad --charsets utf-8,gbk,big5")
    check("replayed", FIRST | {1000: GBK}, CLEANED_WITH_BIG5)


def test_a_rename_that_another_run_has_done_is_no_error(spark, store, tmp_path):
    """HDFS says so by its result, and S3A by an exception."""
    files, base = Store(spark), f"{store.uri}/{tmp_path.name}"
    files.write(f"{base}/a", b"rows")
    assert [files.rename(f"{base}/a", f"{base}/b") for _ in range(2)] == [True, False]
    assert files.read(f"{base}/b") == b"rows"


def test_in_place_on_hdfs_keeps_the_mode_and_the_group(decant, spark, hdfs, tmp_path):
    files, base = Store(spark), f"{hdfs.uri}/{tmp_path.name}"
    write_events(tmp_path / "upload/raw", FIRST)
    hdfs.upload(tmp_path / "upload", base)
    original = f"{base}/raw/part-0.parquet"
    grant(files, original, private := strictest_access(files, [original])._replace(mode=0o640, group="analysts"))
    decant(f"clean --input {base}/raw --in-place --quarantine {base}/bad --columns item --max-quarantined 100%")
    written = [file.path for name in ("raw", "bad") for file in list_folder(files, f"{base}/{name}").files]
    assert original not in written and {strictest_access(files, [path]) for path in written} == {private}


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("fs.s3a.acl.default", "BucketOwnerFullControl"),
        ("fs.s3a.bucket.lake.aws.credentials.provider", "org.apache.hadoop.fs.s3a.AnonymousAWSCredentialsProvider"),
    ],
)
def test_s3_settings_that_pyarrow_would_ignore_leave_the_run_to_spark(decant, spark, s3, tmp_path, setting, value):
    base = f"{s3.uri}/{tmp_path.name}"
    write_events(tmp_path / "upload/raw", FIRST)
    s3.upload(tmp_path / "upload", base)
    Store(spark).exists(base)  # Hadoop keeps its first client for the bucket, so only pyarrow's side is affected.
    with session_settings(spark, {setting: value}):
        decant(*clean_arguments(base), "--columns=item")
    s3.download(base, tmp_path / "result")
    assert_outputs(tmp_path / "result", FIRST)
    summary = checked_summary(tmp_path / "result/summary.json", FIRST)
    assert summary["route"] == "udf"
    assert setting.rpartition(".")[2] in summary["route_reason"]


def test_spark_submit_on_s3(tmp_path, s3, node_env, dist, unpacked):
    base = f"{s3.uri}/{tmp_path.name}"
    write_events(tmp_path / "upload/raw", FIRST)
    s3.upload(tmp_path / "upload", base)
    options = ["--master", "local[2]", "--driver-class-path", S3_JARS]
    properties = s3.properties | {"spark.pyspark.python": unpacked}
    run(spark_submit(dist, options, properties, [*clean_arguments(base), "--columns=item"]), tmp_path / "log", node_env)
    s3.download(base, tmp_path / "result")
    assert_outputs(tmp_path / "result", FIRST)
    assert checked_summary(tmp_path / "result/summary.json", FIRST)["route"] == "arrow"
