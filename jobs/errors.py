"""The failures that a run explains in one line, each with its exit code."""

import re


class DecantError(Exception):
    """The run could not finish; running it again may help."""

    exit_code = 1


class UsageError(DecantError, ValueError):
    """The command or its input is wrong; nothing was written."""

    exit_code = 2


class RejectLimitError(DecantError):
    """Too many rows were undecodable; nothing was published."""

    exit_code = 3


class SupersededError(DecantError):
    """A newer run took over the same output."""

    exit_code = 4

    def __init__(self) -> None:
        super().__init__("A newer run on the same partitions took over. Run this again unless that run replaces it.")


def root_cause(error: BaseException) -> str:
    """The one line that says what went wrong, out of the nested Java and Python traces in a Spark error."""
    text = str(error)
    causes = re.findall(r"^(?:Caused by: |: )?((?:[\w$]+\.)*[\w$]*(?:Error|Exception|Invalid)): (.+)", text, re.M)
    if not causes:
        return next(iter(text.strip().splitlines()), type(error).__name__)
    kind, message = causes[-1]
    # Spark names the file it failed on only in an outer layer.
    file = re.search(r"(?:reading file|footer for file:?) (\S+?)\.?(?:\s|$)", text)
    where = f" (in {file[1]})" if file and file[1] not in message else ""
    return f"{kind.rpartition('.')[2]}: {message}{where}"
