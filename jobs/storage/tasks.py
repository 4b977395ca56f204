"""Share out work on files, and have Spark run it in Python tasks."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, cast

from pyspark.sql import SparkSession

from decant.jobs.storage.arrow_stores import UnsuitableError
from decant.jobs.storage.store import LOCAL
from decant.jobs.storage.watchdog import watched

FILE_COST_BYTES = 256 << 10  # Opening a file takes as long as converting this much.
_TASK_BYTES = 512 << 20  # Uncompressed, which makes files of a usual size.
_SMALLEST_TASK_BYTES = 4 << 20
_BYTES_FOR_DRIVER = 48 << 20  # Up to here, starting tasks is a large part of the time.
Item = TypeVar("Item")
Result = TypeVar("Result")


def in_shares(spark: SparkSession, items: Sequence[Item], costs: Sequence[int]) -> list[list[Item]]:
    """Runs of items that cost about the same, in bytes, and make a whole number of tasks for each core."""
    total, cores = sum(costs), spark.sparkContext.defaultParallelism
    task_bytes = max(_SMALLEST_TASK_BYTES, total / ((1 + total // (_TASK_BYTES * cores)) * cores))
    shares: dict[int, list[Item]] = {}
    position = 0
    for item, cost in zip(items, costs, strict=True):
        shares.setdefault(int((position + cost / 2) // task_bytes), []).append(item)
        position += cost
    return list(shares.values())


def is_one_machine(spark: SparkSession, paths: Sequence[str]) -> bool:
    return str(spark.sparkContext.master).partition("[")[0] == "local" and all(p.startswith(LOCAL) for p in paths)


def is_for_driver(spark: SparkSession, paths: Sequence[str], size: int) -> bool:
    return size <= _BYTES_FOR_DRIVER and is_one_machine(spark, paths)


def run_tasks(
    spark: SparkSession, work: Callable[[Item], Result], tasks: list[Item], on_driver: bool = False
) -> list[Result]:
    """A task hands back an UnsuitableError as its result, since Spark would otherwise retry it."""

    def attempt(task: Item) -> Result | UnsuitableError:
        try:
            return work(task)
        except UnsuitableError as error:
            return error

    if on_driver or not tasks:  # pyarrow and the kernel release the GIL.
        with ThreadPoolExecutor(spark.sparkContext.defaultParallelism) as threads:
            results = list(threads.map(attempt, tasks))
    else:
        results = spark.sparkContext.parallelize(tasks, len(tasks)).map(watched(spark, attempt)).collect()
    for error in (result for result in results if isinstance(result, UnsuitableError)):
        raise error
    return cast(list[Result], results)
