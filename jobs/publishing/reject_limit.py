"""How many quarantined rows a run may publish."""

import re
from collections.abc import Mapping, Sequence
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

    def partitions_over(self, counts: Mapping[str, tuple[int, int]], *, takes_small: bool) -> list[str]:
        """Each counts as if it were a run of its own. `counts` has its rows, and the rejected ones."""
        judged = {name: own for name, own in counts.items() if name and (takes_small or own[0] >= _DEFAULT_FROM_ROWS)}
        return [name for name, own in judged.items() if not self.allows(*own)]

    def complaint(self, rows: int, rejected: int, partitions: Sequence[str] = ()) -> str:
        """The counts are those of the first of `partitions`, if any are named."""
        if not self.text and rows < _DEFAULT_FROM_ROWS:
            found = f"Every row is undecodable ({rows:,} of {rows:,})"
        else:
            found = f"{rejected:,} of {rows:,} rows are undecodable, over the limit of {self}"
        if partitions:
            others = ", ".join(partitions[1:4]) + f" and {len(partitions) - 4} more" * (len(partitions) > 4)
            found = f"In {partitions[0]}, {found[0].lower()}{found[1:]}" + f" (also over: {others})" * bool(others)
        return f"{found}, so nothing was published. Add the missing charset to --charsets, or raise --max-quarantined."

    def __str__(self) -> str:
        return self.text or f"{_DEFAULT_PERCENT}%"
