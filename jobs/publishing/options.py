"""What a user can say about the output and the quarantine."""

from typing import Annotated, Literal

from msgspec import Meta, Struct


class OutputOptions(Struct, frozen=True):
    output: str = ""
    quarantine: str = ""
    staging: str = ""
    output_format: Literal["parquet", "orc"] | None = None
    max_quarantined: int | str | None = None
    overwrite: bool = False
    prune: bool = False
    keep_replaced: Annotated[float, Meta(ge=0, le=36500)] = 7
