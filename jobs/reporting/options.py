"""Where a user wants a run's reports."""

from msgspec import Struct


class Reports(Struct, frozen=True):
    summary: str = ""
    report: str = ""
    review: str = ""
    write_config: str = ""
