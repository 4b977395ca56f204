"""How many quarantined rows a run may publish."""

import re
from dataclasses import dataclass
from fractions import Fraction

from decant.jobs.errors import UsageError

_DEFAULT_PERCENT = 5
_DEFAULT_FROM_ROWS = 300  # Below this, a few bad rows would already be 5%.


@dataclass(frozen=True)
class RejectLimit:
    text: str = ""  # As given; empty for the default.

    @staticmethod
    def parse(value: int | str | None) -> "RejectLimit":
        text = "" if value is None else str(value).replace(" ", "")
        if value is not None and not re.fullmatch(r"[0-9]+|(100(\.0+)?|[0-9]{1,2}(\.[0-9]+)?)%", text):
            raise UsageError(f"--max-quarantined is a count such as 1000 or a percentage such as 0.5%, not {value!r}.")
        return RejectLimit(text)

    def allows(self, rows: int, rejected: int) -> bool:
        if not self.text and rows < _DEFAULT_FROM_ROWS:
            return rejected < max(rows, 1)
        limit = str(self)
        return rejected * 100 <= Fraction(limit[:-1]) * rows if limit.endswith("%") else rejected <= int(limit)

    def complaint(self, rows: int, rejected: int) -> str:
        if not self.text and rows < _DEFAULT_FROM_ROWS:
            found = f"Every row is undecodable ({rows:,} of {rows:,})"
        else:
            found = f"{rejected:,} of {rows:,} rows are undecodable, over the limit of {self}"
        return f"{found}, so nothing was published. Add the missing charset to --charsets, or raise --max-quarantined."

    def __str__(self) -> str:
        return self.text or f"{_DEFAULT_PERCENT}%"
