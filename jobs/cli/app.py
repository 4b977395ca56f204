"""The `decant` command: settings in, one line and an exit code for anything that goes wrong."""

import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec

from decant.jobs.cli.arguments import parse_arguments
from decant.jobs.cli.config import Settings, load_settings
from decant.jobs.cli.refusals import record_refusal
from decant.jobs.errors import UsageError, explained
from decant.jobs.publishing.reject_limit import RejectLimit
from decant.jobs.reporting.terminal import show
from decant.jobs.rows.policy import overlap
from decant.jobs.storage.ranges import parse_scope
from decant.udfs.suggest import did_you_mean


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    is_verbose = has_started = False
    try:
        command, flags = parse_arguments(arguments)
        value = flags.pop("value", "")
        settings = load_settings(flags.pop("config", None), flags)
        is_verbose = settings.verbose
        # Imported late, so that `explain` does not wait for Spark, nor a typing mistake for anything.
        if command == "explain":
            from decant.jobs.commands.explain import explain_value

            explain_value(value, settings.columns)
        else:
            _check(command, settings)
            from decant.jobs.cli.runner import run
            from decant.jobs.cli.spark import start_spark

            spark = start_spark(settings.spark, settings.verbose)
            has_started = True
            run(spark, command, settings)
    except (Exception, KeyboardInterrupt) as error:
        if is_verbose:
            traceback.print_exc()
        failure = explained(error)
        show([f"decant: {failure}"], sys.stderr)
        if not has_started:
            with suppress(Exception):  # The first error is the one to report.
                record_refusal(arguments, failure)
        return failure.exit_code
    return 0


def _check(command: str, settings: Settings) -> None:
    """Refuse what can be refused without Spark."""
    run, columns = settings.run, settings.columns
    if run.in_place and command == "clean" and settings.outputs.output:
        raise UsageError("--in-place rewrites the input, so it takes no --output. Leave one of them out.")
    if run.dry_run and command == "undo":
        raise UsageError("undo has no dry run. Take dry_run out of the config file.")
    needed = {
        "clean": ["input", *([] if run.in_place else ["output"]), "quarantine", "columns"],
        "replay": ["output", "quarantine"],
        "undo": ["input", "quarantine"],
        "profile": ["input"],
    }
    given = {**settings.given, "columns": columns.requested, "output": settings.outputs_for(command).output}
    if missing := [f"--{name}" for name in needed[command] if not given.get(name)]:
        raise UsageError(f"Give {' and '.join(missing)}, as a flag or in the config file.")
    for name in columns.sections if command == "clean" else []:
        if not any(overlap(name, listed) for listed in columns.requested + columns.read):
            raise UsageError(f"{name!r} is not in --columns.{did_you_mean(name, columns.requested)}")
    parse_scope(run.partition)
    RejectLimit.parse(settings.outputs.max_quarantined)
    if not find_spec("pyspark"):
        raise UsageError("Spark is missing. Run this through spark-submit, or add one: pip install 'pyspark>=3.5'")
