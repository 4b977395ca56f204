"""The `decant` command: settings in, one line and an exit code for anything that goes wrong."""

import sys
import traceback
import warnings
from collections.abc import Sequence
from importlib.util import find_spec

from decant.jobs.arguments import parse_arguments
from decant.jobs.config import Settings, covers, load_settings
from decant.jobs.errors import DecantError, UsageError, root_cause
from decant.jobs.partitions import parse_scope
from decant.jobs.reject_limit import RejectLimit
from decant.jobs.reporting.terminal import show
from decant.udfs.suggest import did_you_mean

_INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    settings = Settings()
    try:
        command, flags = parse_arguments(sys.argv[1:] if arguments is None else arguments)
        value = flags.pop("value", "")
        settings = load_settings(flags.pop("config", None), flags)
        # Imported late, so that `explain` does not wait for Spark, nor a typing mistake for anything.
        if command == "explain":
            from decant.jobs.commands.explain import explain_value

            explain_value(value, settings)
        else:
            _check(command, settings)
            if not settings.verbose:
                warnings.filterwarnings("ignore", module="pyspark")
            from decant.jobs.runner import run

            run(command, settings)
    except KeyboardInterrupt:
        show(["decant: Interrupted. Run the same command again to finish."], sys.stderr)
        return _INTERRUPTED
    except Exception as error:
        if settings.verbose:
            traceback.print_exc()
        explained = error if isinstance(error, DecantError) else DecantError(root_cause(error))
        show([f"decant: {explained}"], sys.stderr)
        return explained.exit_code
    return 0


def _check(command: str, settings: Settings) -> None:
    """Refuse what can be refused without Spark."""
    if settings.in_place and command == "replay":
        settings.output = settings.output or settings.input
    if settings.in_place and command == "clean" and settings.output:
        raise UsageError("--in-place rewrites the input, so it takes no --output.")
    if settings.dry_run and command == "clean":
        raise UsageError("dry_run is for replay. The dry run of clean is `decant profile`.")
    needed = {
        "clean": ["input", *([] if settings.in_place else ["output"]), "quarantine", "columns"],
        "replay": ["output", "quarantine"],
        "profile": ["input"],
    }
    settings.require(*needed[command])
    for name in settings.column if command == "clean" else []:
        if not any(covers(name, listed) or covers(listed, name) for listed in settings.columns):
            raise UsageError(f"{name!r} is not in --columns.{did_you_mean(name, settings.columns)}")
    parse_scope(settings.partition)
    RejectLimit.parse(settings.max_quarantined)
    if not find_spec("pyspark"):
        raise UsageError("Spark is missing. Run this through spark-submit, or add one: pip install 'pyspark>=3.5'")
