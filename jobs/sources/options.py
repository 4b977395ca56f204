"""What a user can say about the input."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

InputFormat = Literal["parquet", "orc", "csv", "tsv", "jsonl"]


class TextOptions(Struct, frozen=True):
    """How the lines of a raw log are written; see docs/raw-logs.md."""

    delimiter: str | None = None
    quote: Annotated[str, Meta(max_length=1)] = '"'
    header_line: Annotated[int, Meta(ge=0)] = 1
    backslash_escapes: bool = False
    null_value: str = ""
    multiline: bool = False
    encoding: str = ""
    schema: str = ""
    missing_fields: Literal["quarantine", "fill"] = "quarantine"
    extra_fields: Literal["quarantine", "ignore"] = "quarantine"


class Input(Struct, frozen=True):
    name: str = ""  # A path, or `table:NAME`.
    format: InputFormat | None = None
    text: TextOptions = TextOptions()
