"""What a user can say about the output and the quarantine."""

from typing import Literal

from msgspec import Struct


class OutputOptions(Struct, frozen=True):
    output: str = ""
    quarantine: str = ""
    staging: str = ""
    output_format: Literal["parquet", "orc"] | None = None
    max_quarantined: int | str | None = None
    overwrite: bool = False
    prune: bool = False
