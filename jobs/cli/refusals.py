"""Write the failed summary of a command that was refused before Spark started."""

import argparse
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from decant.jobs.cli.config import read_config
from decant.jobs.errors import DecantError, UsageError
from decant.jobs.reporting.options import Reports
from decant.jobs.reporting.summary import new_summary

_PLACES = ("input", "output", "quarantine")


def record_refusal(arguments: Sequence[str], failure: DecantError) -> None:
    """The command may be wrong in any way, so only the few flags that matter here are read."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, argument_default=argparse.SUPPRESS)
    for name in ("summary", "config", *_PLACES):
        parser.add_argument(f"--{name}", nargs="?")
    given = vars(parser.parse_known_args(arguments)[0])
    with suppress(UsageError):
        given = read_config(given.get("config") or "") | given
    if not (path := given.get("summary")) or arguments[0] == "explain":
        return
    summary, places = new_summary(arguments[0], given.get("input") or ""), [given.get(name) for name in _PLACES]
    if ":" in path or "PYSPARK_GATEWAY_PORT" in os.environ:  # Only Hadoop knows where such a path leads.
        from decant.jobs.cli.spark import start_spark
        from decant.jobs.reporting.delivery import Delivery
        from decant.jobs.storage.store import Store

        store = Store(start_spark(given.get("spark", {}), verbose=False))
        delivery = Delivery(store, Reports(summary=path), summary)
        with suppress(UsageError):
            delivery.check_paths(
                {"data": [store.qualified(place) for place in places if place and "table:" not in place]}
            )
        delivery.fail(failure)
        return
    summary.fail(failure)
    file = Path(path).resolve()
    is_among_data = any(file.is_relative_to(Path(place).resolve()) for place in places if place)
    if summary.replaces(file.read_bytes()) if file.exists() else not is_among_data:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(summary.encoded())
