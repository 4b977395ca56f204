"""Reach with pyarrow the stores that Hadoop names, where the same access can be given to both."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import pyarrow as pa
from pyarrow import fs
from pyspark.sql import SparkSession

from decant.jobs.errors import UsageError
from decant.jobs.storage.store import Store

_HDFS_CLIENT_SETTINGS = (
    r"^(dfs\.(nameservices|ha\.namenodes\.|namenode\.rpc-address|client\.failover\.proxy\.provider|blocksize"
    r"|client\.use\.datanode\.hostname)|fs\.defaultFS|fs\.permissions\.umask-mode)"
)
_S3A_ONLY_SETTINGS = (
    "encryption.algorithm",
    "server-side-encryption-algorithm",
    "assumed.role.arn",
    "acl.default",
    "create.storage.class",
    "proxy.host",
)
_KEYSTORE = "hadoop.security.credential.provider.path"
_KEY_PROVIDERS = {"SimpleAWSCredentialsProvider", "TemporaryAWSCredentialsProvider"}
# These take the machine's own identity, as pyarrow does when it is given no keys.
_AMBIENT_PROVIDERS = {
    "DefaultAWSCredentialsProviderChain",
    "DefaultCredentialsProvider",
    "EnvironmentVariableCredentialsProvider",
    "IAMInstanceCredentialsProvider",
    "InstanceProfileCredentialsProvider",
    "WebIdentityTokenCredentialsProvider",
    "WebIdentityTokenFileCredentialsProvider",
}
ARROW_FAILURES = (OSError, ImportError, pa.ArrowException)


class UnsuitableError(Exception):
    """The Arrow route cannot serve this run, or might give another result than Spark."""


@dataclass(frozen=True)
class ArrowStore:
    """How an executor opens one store. `prefix` is the part of Hadoop's paths that pyarrow leaves out."""

    scheme: str
    prefix: str
    options: tuple[tuple[str, Any], ...] = field(default=(), repr=False)  # May hold keys.

    def locate(self, path: str) -> tuple[fs.FileSystem, str]:
        return _connect(self), path.removeprefix(self.prefix)

    def open(self, path: str) -> pa.NativeFile:
        system, location = self.locate(path)
        return system.open_input_file(location)


def out_of_reach(error: Exception) -> UnsuitableError:
    return UnsuitableError(f"pyarrow cannot reach the files from the executors ({str(error).splitlines()[0]})")


@contextmanager
def naming_unreadable(path: str, file_format: str) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowInvalid) as error:
        if getattr(error, "errno", None) or "AWS Error" in str(error):  # The store has failed, not the file.
            raise
        raise unreadable(path, file_format, error) from None


def unreadable(path: str, file_format: str, error: Exception) -> UsageError:
    cause = str(error).strip().splitlines()[0].rstrip(".")
    return UsageError(f"Cannot read {path} as {file_format}: {cause}. Repair or remove that file.")


def arrow_store(store: Store, path: str) -> ArrowStore:
    address = urlsplit(path)
    if address.scheme == "file":
        return ArrowStore("file", "file:")
    if address.scheme == "hdfs":
        options = _hdfs_options(store, address.netloc)
        return ArrowStore("hdfs", f"hdfs:{'//' * bool(address.netloc)}{address.netloc}", tuple(options.items()))
    if address.scheme == "s3a":
        return ArrowStore("s3a", "s3a://", tuple(_s3_options(store, address.netloc).items()))
    raise UnsuitableError(f"pyarrow is not set up for {address.scheme}: paths")


def _hdfs_options(store: Store, authority: str) -> dict[str, Any]:
    """libhdfs starts a JVM of its own, which knows Hadoop's XML files but not Spark's properties or its user."""
    host, _, port = authority.partition(":")
    settings = store.configuration.getValByRegex(_HDFS_CLIENT_SETTINGS)
    options = {
        "host": f"hdfs://{host}" if host else "default",
        "port": int(port or 0),
        "replication": store.configuration.getInt("dfs.replication", 3),  # pyarrow would always ask for 3.
        "extra_conf": tuple(sorted(settings.items())),
    }
    if store.configuration.get("hadoop.security.authentication", "simple") == "simple":
        spark: Any = SparkSession.active()
        options["user"] = spark._jvm.org.apache.hadoop.security.UserGroupInformation.getCurrentUser().getUserName()
    return options


def _s3_options(store: Store, bucket: str) -> dict[str, Any]:
    def setting(name: str) -> str:
        keys = f"fs.s3a.bucket.{bucket}.{name}", f"fs.s3a.{name}"
        return next(filter(None, map(store.configuration.getTrimmed, keys)), "")

    for name in filter(setting, _S3A_ONLY_SETTINGS):
        raise UnsuitableError(f"pyarrow would ignore fs.s3a.{name}")
    providers = {name.strip().rpartition(".")[2] for name in setting("aws.credentials.provider").split(",")} - {""}
    for name in sorted(providers - _KEY_PROVIDERS - _AMBIENT_PROVIDERS):
        raise UnsuitableError(f"pyarrow has no counterpart to the credentials provider {name}")
    endpoint = setting("endpoint")
    options = {
        # With no region, pyarrow asks the machine's metadata service, which knows nothing of another maker's store.
        "region": setting("endpoint.region") or ("us-east-1" if endpoint and "amazonaws." not in endpoint else ""),
        "endpoint_override": endpoint,
        "scheme": "http" if setting("connection.ssl.enabled") == "false" and "://" not in endpoint else "",
    }
    if providers & _KEY_PROVIDERS or not providers:
        keys = {name.replace(".", "_"): setting(name) for name in ("access.key", "secret.key", "session.token")}
        in_keystore = setting("security.credential.provider.path") or store.configuration.get(_KEYSTORE)
        if in_keystore and not keys["secret_key"]:
            raise UnsuitableError("pyarrow cannot read keys from Hadoop's credential store")
        options |= keys
    return {name: value for name, value in options.items() if value}


@lru_cache
def _connect(store: ArrowStore) -> fs.FileSystem:
    options = dict(store.options)
    if store.scheme == "hdfs":
        os.environ["CLASSPATH"] = _hadoop_classpath()
        if java := shutil.which("java"):  # pyarrow finds the JVM's library through JAVA_HOME.
            os.environ.setdefault("JAVA_HOME", str(Path(java).resolve().parents[1]))
        return fs.HadoopFileSystem(**options | {"extra_conf": dict(options["extra_conf"])})
    return fs.S3FileSystem(**options) if store.scheme == "s3a" else fs.LocalFileSystem()


def _hadoop_classpath() -> str:
    """For libhdfs: YARN's classpath or the user's, or else Spark's own. Some builds do not expand wildcards."""
    own = [os.environ.get("HADOOP_CONF_DIR", ""), f"{os.environ.get('SPARK_HOME', '')}/jars/*"]
    own += os.environ.get("SPARK_DIST_CLASSPATH", "").split(os.pathsep)
    given = os.environ.get("CLASSPATH")
    entries = map(Path, filter(None, given.split(os.pathsep) if given else own))
    expanded = (sorted(entry.parent.glob("*.jar")) if entry.name == "*" else [entry] for entry in entries)
    return os.pathsep.join(str(path) for paths in expanded for path in paths)
