"""Where a user wants a run's reports."""

from msgspec import Struct


class Reports(Struct, frozen=True):
    summary: str = ""
    report: str = ""
    write_config: str = ""
