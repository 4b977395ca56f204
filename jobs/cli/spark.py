"""Start Spark, or join the one that spark-submit started."""

import atexit
import logging
import os
import shutil
import signal
import sys
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from pyspark.sql import SparkSession

from decant.jobs.errors import DecantError, UsageError

_LOCAL_DEFAULTS = {
    "spark.app.name": "decant",
    "spark.master": "local[*,2]",  # A second attempt for each task, in case its worker gets stuck.
    "spark.driver.memory": "4g",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.shuffle.partitions": "8",
    # The cause of an error, which the driver picks out, is often deep in the Java trace.
    "spark.sql.pyspark.jvmStacktrace.enabled": "true",
}
_LONGEST_SOCKET_FOLDER = 55  # The path of a socket has at most 104 bytes, and Spark adds a UUID.


def start_spark(properties: Mapping[str, object], verbose: bool) -> SparkSession:
    """`properties` are the user's own. Under spark-submit they only fill in what the cluster left unset."""
    if not verbose:  # PySpark logs a failed query as a page of JSON, and py4j a trace for Ctrl-C.
        logging.disable(logging.CRITICAL)
        warnings.filterwarnings("ignore", module="pyspark")
    wanted = {key: str(value).lower() if isinstance(value, bool) else str(value) for key, value in properties.items()}
    if "PYSPARK_GATEWAY_PORT" in os.environ or SparkSession.getActiveSession():
        spark = SparkSession.builder.getOrCreate()
        for key, value in wanted.items():
            if spark.conf.get(key, None) is None:
                spark.conf.set(key, value)
        return spark
    prepare_local_environment()
    builder = SparkSession.builder.config(map={**_LOCAL_DEFAULTS, **_unix_sockets(), **wanted})
    spark = builder.getOrCreate() if verbose else _started_quietly(builder)
    # PySpark's handler calls the JVM from inside the call that it interrupts, and fails with a long trace.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    return spark


def _unix_sockets() -> dict[str, str]:
    """Have Spark 4.1 and newer talk to its Python workers without TCP.

    Spark keeps sending rows while a worker answers. With the worker's TCP buffer full, Linux can drop Spark's packets,
    and each side then waits for the other. These sockets have no password, so they get a private folder.
    """
    folder = tempfile.mkdtemp(prefix="decant-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    if os.name != "posix" or len(os.fsencode(folder)) > _LONGEST_SOCKET_FOLDER:
        return {}
    return {"spark.python.unix.domain.socket.enabled": "true", "spark.python.unix.domain.socket.dir": folder}


def _started_quietly(builder: SparkSession.Builder) -> SparkSession:
    with tempfile.TemporaryFile() as log:
        try:
            with _standard_error_to(log.fileno()):
                return builder.getOrCreate()
        except RuntimeError:
            log.seek(0)
            said = " ".join(log.read().decode(errors="replace").split())[-400:]
            raise DecantError(f"Spark did not start (Spark 4 needs Java 17 or newer): {said}") from None


def prepare_local_environment() -> None:
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    own_java = Path(sys.prefix, "lib", "jvm")  # Where `make install` and conda put one.
    if (own_java / "bin" / "java").exists():
        os.environ["JAVA_HOME"] = str(own_java)
    if not os.environ.get("JAVA_HOME") and not shutil.which("java"):
        raise UsageError(
            "Spark needs Java 17 or newer: install it (apt install default-jre-headless) or set JAVA_HOME."
        )


@contextmanager
def _standard_error_to(descriptor: int) -> Iterator[None]:
    """A JVM started meanwhile inherits the descriptor, so its log stays off the terminal for good."""
    terminal = os.dup(2)
    os.dup2(descriptor, 2)
    try:
        yield
    finally:
        os.dup2(terminal, 2)
        os.close(terminal)
