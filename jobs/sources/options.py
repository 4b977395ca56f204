"""What a user can say about the input."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

InputFormat = Literal["parquet", "orc", "csv", "tsv", "jsonl", "nginx", "w3c", "hive"]


class TextOptions(Struct, frozen=True):
    """How the lines of a raw log are written; see docs/raw-logs.md. None leaves it to the format."""

    delimiter: str | None = None
    quote: str | None = None
    header_line: Annotated[int, Meta(ge=0)] | None = None
    backslash_escapes: bool = False
    null_value: str | None = None
    multiline: bool = False  # It changes nothing: a quoted field may always hold line ends.
    log_format: str = ""
    encoding: str = ""
    schema: str = ""
    missing_fields: Literal["quarantine", "fill"] = "quarantine"
    extra_fields: Literal["quarantine", "ignore"] = "quarantine"

    def __post_init__(self) -> None:
        if self.quote and not (len(self.quote) == 1 and " " <= self.quote <= "~"):
            raise ValueError(f"--quote takes one ASCII character, or '' for none, not {self.quote!r}")


class Input(Struct, frozen=True):
    name: str = ""  # A path, or `table:NAME`.
    format: InputFormat | None = None
    text: TextOptions = TextOptions()
