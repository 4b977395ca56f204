"""The `decant` command: arguments, the config file, Spark's start and exit codes."""

from decant.jobs.cli.app import main

__all__ = ["main"]
