"""The failures that a run explains in one line, each with its exit code."""

import re

# Causes that no retry can mend, as Java, Arrow and the stores word them.
_DENIED = re.compile(r"PermissionError|AccessControlException|AccessDenied|ACCESS_DENIED|Permission denied")
_BAD_DATA = re.compile(
    r"not a Parquet file|ParquetDecodingException|can not read class org\.apache\.parquet|FAILED_TO_UNCOMPRESS"
    r"|SchemaColumnConvertNotSupported|IllegalEvolutionException|FileFormatException|Malformed ORC"
    r"|InvalidProtocolBuffer|ChecksumException|ZipException|DataFormatException|ZstdException|MalformedInputException"
    r"|Unexpected end of input stream|incorrect (?:header|data) check|not a gzip file|gzip stream CRC|Invalid sync"
    r"|AvroRuntimeException|Not an Avro data file|Buffer size too small"
)
# A task's own refusal, which reaches the driver as text.
REFUSAL_MARK = "UsageError: "


class DecantError(Exception):
    """The run could not finish; running it again may help."""

    exit_code = 1

    def __init__(self, message: str, exit_code: int | None = None) -> None:
        super().__init__(message)
        self.exit_code = exit_code or self.exit_code


class ConflictError(DecantError):
    """Someone else changed the data that the run was about to replace."""

    def __init__(self, what: str) -> None:
        super().__init__(f"{what} changed during the run, so nothing was published. Run the command again.")


class UsageError(DecantError, ValueError):
    """The command or its input is wrong, and a retry cannot help."""

    exit_code = 2


class RejectLimitError(DecantError):
    """Too many rows were undecodable; nothing was published."""

    exit_code = 3


class SupersededError(DecantError):
    """A newer run took over the same output."""

    exit_code = 4

    def __init__(self) -> None:
        super().__init__("A newer run on the same partitions took over. Run this again unless that run replaces it.")


class InterruptError(DecantError):
    exit_code = 130

    def __init__(self) -> None:
        super().__init__("Interrupted. Run the same command again to finish.")


def explained(error: BaseException) -> DecantError:
    """Any failure as one line, with the exit code that says whether to retry."""
    if isinstance(error, KeyboardInterrupt):
        return InterruptError()
    if isinstance(error, DecantError):
        return error
    text, cause = f"{type(error).__name__}: {error}", root_cause(error)
    if refusals := re.findall(rf"{REFUSAL_MARK}(.+)", text):
        return UsageError(refusals[-1])
    if _DENIED.search(text):
        return UsageError(f"{cause}. Give the user that runs Decant access to it.")
    if is_bad_data(error):
        return UsageError(f"Cannot read the data: {cause}. Repair or remove that file.")
    if type(error).__name__ in ("AnalysisException", "ParseException", "IllegalArgumentException"):
        return UsageError(str(error).strip().splitlines()[0])  # Spark has found the input or a setting wrong.
    return DecantError(cause)


def is_bad_data(error: BaseException) -> bool:
    return not isinstance(error, DecantError) and bool(_BAD_DATA.search(str(error)))


def root_cause(error: BaseException) -> str:
    """The one line that says what went wrong, out of the nested Java and Python traces in a Spark error."""
    text = str(error)
    causes = re.findall(r"^(?:Caused by: |: )?((?:[\w$]+\.)*[\w$]*(?:Error|Exception|Invalid)): (.+)", text, re.M)
    if not causes:
        return next(iter(text.strip().splitlines()), type(error).__name__)
    kind, message = causes[-1]
    # Spark names the file it failed on only in an outer layer.
    file = re.search(r"(?:reading file|footer for file:?|converted in file) (\S+?)\.?(?:\s|$)", text)
    where = f" (in {file[1]})" if file and file[1] not in message else ""
    return f"{kind.rpartition('.')[2]}: {message.rstrip('.')}{where}"
