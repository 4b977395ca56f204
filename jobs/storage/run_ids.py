"""Run ids, which sort by the time their runs started."""

import secrets
from datetime import datetime, timezone

PATTERN = r"\d{8}T\d{12}Z-[0-9a-f]{8}"
_TIME_FORMAT = "%Y%m%dT%H%M%S%fZ"


def new_run_id() -> str:
    return f"{datetime.now(timezone.utc).strftime(_TIME_FORMAT)}-{secrets.token_hex(4)}"


def started_at(run_id: str) -> datetime:
    return datetime.strptime(run_id.partition("-")[0], _TIME_FORMAT).replace(tzinfo=timezone.utc)
