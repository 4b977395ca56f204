"""One session with a Hive metastore, Delta and Iceberg, on a Spark that both formats support."""

import pyspark
import pytest
from pyspark.sql import SparkSession

from decant.jobs.cli.spark import prepare_local_environment
from tests.cluster.processes import PARTS
from tests.conftest import QUICK_JVM
from tests.databases import Database

EXTENSIONS = "io.delta.sql.DeltaSparkSessionExtension,org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions"


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    prepare_local_environment()
    home = tmp_path_factory.mktemp("warehouse")
    jars = PARTS / f"jars/formats-{pyspark.__version__.rpartition('.')[0]}"
    assert jars.exists(), f"There are no Delta and Iceberg jars for Spark {pyspark.__version__}; use make test-cluster."
    properties = {
        "spark.master": "local[2]",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.memory": "3g",
        "spark.driver.extraClassPath": f"{jars}/*",
        "spark.driver.extraJavaOptions": f"{QUICK_JVM} -Dderby.system.home={home}",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(home / "hive"),
        "spark.sql.catalogImplementation": "hive",
        "spark.hadoop.javax.jdo.option.ConnectionURL": "jdbc:derby:memory:metastore;create=true",
        "spark.hadoop.hive.exec.scratchdir": str(home / "scratch"),
        "spark.sql.extensions": EXTENSIONS,
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.databricks.delta.snapshotPartitions": "1",
        "spark.sql.catalog.ice": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.ice.type": "hadoop",
        "spark.sql.catalog.ice.warehouse": str(home / "iceberg"),
        # Common on clusters, and the mode in which stale partitions outlive an overwrite.
        "spark.sql.sources.partitionOverwriteMode": "dynamic",
    }
    session = SparkSession.builder.config(map=properties).getOrCreate()
    yield session
    session.stop()


@pytest.fixture(params=["hive", "orc", "delta", "iceberg"])
def db(request, spark, decant):
    return Database(spark, decant, request.param)
