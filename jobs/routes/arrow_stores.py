"""Reach with pyarrow the stores that Hadoop names, where the same access can be given to both."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

from pyarrow import fs

from jobs.store import Store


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


def arrow_store(store: Store, path: str) -> ArrowStore:
    address = urlsplit(path)
    if address.scheme == "file":
        return ArrowStore("file", "file:")
    if address.scheme == "hdfs":
        options = {"host": f"hdfs://{address.hostname}" if address.hostname else "default", "port": address.port or 0}
        return ArrowStore("hdfs", f"hdfs:{'//' * bool(address.netloc)}{address.netloc}", tuple(options.items()))
    if address.scheme == "s3a":
        return ArrowStore("s3a", "s3a://", tuple(_s3_options(store, address.netloc).items()))
    raise UnsuitableError(f"pyarrow is not set up for {address.scheme}: paths")


def _s3_options(store: Store, bucket: str) -> dict[str, Any]:
    def setting(name: str) -> str:
        return (
            store.configuration.get(f"fs.s3a.bucket.{bucket}.{name}") or store.configuration.get(f"fs.s3a.{name}") or ""
        )

    for name in (
        "encryption.algorithm",
        "server-side-encryption-algorithm",
        "assumed.role.arn",
        "acl.default",
        "proxy.host",
    ):
        if setting(name):
            raise UnsuitableError(f"pyarrow would ignore fs.s3a.{name}")
    endpoint = setting("endpoint")
    options = {
        "access_key": setting("access.key"),
        "secret_key": setting("secret.key"),
        "session_token": setting("session.token"),
        "region": setting("endpoint.region"),
        "endpoint_override": endpoint,
        "scheme": "http" if setting("connection.ssl.enabled") == "false" and "://" not in endpoint else "",
    }
    return {name: value for name, value in options.items() if value}


@lru_cache
def _connect(store: ArrowStore) -> fs.FileSystem:
    system = {"file": "LocalFileSystem", "hdfs": "HadoopFileSystem", "s3a": "S3FileSystem"}[store.scheme]
    return getattr(fs, system)(**dict(store.options))
