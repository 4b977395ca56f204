"""HDFS with YARN, and S3."""

import os
from contextlib import contextmanager
from pathlib import Path

import pyspark
from pyarrow import fs

from tests.cluster.processes import LOOPBACK, PARTS, free_port, is_listening, run, running

SPARK_HOME = Path(pyspark.__file__).parent
JAVA = Path(os.environ["JAVA_HOME"], "bin/java") if "JAVA_HOME" in os.environ else "java"
LIBHDFS = {"ARROW_LIBHDFS_DIR": str(PARTS / "libhdfs")}
S3_JARS = f"{PARTS}/jars/s3/*"


class Hadoop:
    def __init__(self, folder, env):
        self.uri = (folder / "ready").read_text()
        self.settings_folder = folder / "conf"
        self._folder, self._env = folder, env

    def upload(self, local, uri):
        self._shell("-put", "-f", local, uri)

    def download(self, uri, local):
        self._shell("-get", uri, local)

    def _shell(self, *arguments):
        command = [
            JAVA,
            "-cp",
            f"{self.settings_folder}:{SPARK_HOME}/jars/*",
            "org.apache.hadoop.fs.FsShell",
            *arguments,
        ]
        run(command, self._folder / "shell.log", self._env)


@contextmanager
def hadoop_cluster(folder, env):
    command = [JAVA, "-Xmx1g", "--add-opens=java.base/java.lang=ALL-UNNAMED", f"-Djava.io.tmpdir={folder}"]
    command += ["-cp", f"{PARTS}/jars/hadoop/*:{SPARK_HOME}/jars/*", Path(__file__).with_name("MiniCluster.java")]
    with running(command, folder / "hadoop.log", env) as process:
        process.wait_until(lambda: (folder / "ready").exists() and (folder / "ready").read_text())
        yield Hadoop(folder, env)


class S3:
    uri = "s3a://lake"

    def __init__(self, port):
        endpoint, region, key, secret = f"http://{LOOPBACK}:{port}", "us-east-1", "dummy-key", "dummy-secret"
        self.properties = {
            "spark.hadoop.fs.s3a.endpoint": endpoint,
            "spark.hadoop.fs.s3a.endpoint.region": region,
            "spark.hadoop.fs.s3a.access.key": key,
            "spark.hadoop.fs.s3a.secret.key": secret,
            "spark.hadoop.fs.s3a.aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
            "spark.hadoop.fs.s3a.path.style.access": "true",
        }
        self._client = fs.S3FileSystem(
            endpoint_override=endpoint, region=region, access_key=key, secret_key=secret, allow_bucket_creation=True
        )
        self._client.create_dir("lake")

    def upload(self, local, uri):
        fs.copy_files(str(local), uri.removeprefix("s3a://"), destination_filesystem=self._client)

    def download(self, uri, local):
        folder = uri.removeprefix("s3a://")
        for found in self._client.get_file_info(fs.FileSelector(folder, recursive=True)):
            if found.is_file:
                copy = local / Path(found.path).relative_to(folder)
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(self._client.open_input_stream(found.path, compression=None).read())


@contextmanager
def s3_server(folder, env):
    port = free_port()
    command = [PARTS / "tools/bin/moto_server", "--host", LOOPBACK, "--port", port]
    with running(command, folder / "s3.log", env) as process:
        process.wait_until(lambda: is_listening(port))
        yield S3(port)
