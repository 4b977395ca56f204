"""How one column is treated: the decoder's options, and what the job does around them."""

from dataclasses import asdict, dataclass, field, fields
from typing import Any

from decant.jobs.errors import UsageError
from decant.udfs.options import Options
from decant.udfs.suggest import did_you_mean

ON_UNDECODABLE = ("quarantine", "keep", "null")


@dataclass(frozen=True)
class Policy:
    options: Options = field(default_factory=Options)
    on_undecodable: str = "quarantine"
    keep_original: bool = False

    @staticmethod
    def of(on_undecodable: str = "quarantine", keep_original: bool = False, **options: Any) -> "Policy":
        """Build a policy from a user's keywords, naming the nearest match for a wrong one."""
        if on_undecodable not in ON_UNDECODABLE:
            hint = did_you_mean(str(on_undecodable), ON_UNDECODABLE)
            raise UsageError(f"on_undecodable is one of {', '.join(ON_UNDECODABLE)}, not {on_undecodable!r}.{hint}")
        known = [option.name for option in fields(Options)] + ["on_undecodable", "keep_original"]
        for keyword in options.keys() - known:
            raise UsageError(f"Unknown option {keyword!r}.{did_you_mean(keyword, known)}")
        try:
            return Policy(Options.of(**options), on_undecodable, keep_original)
        except ValueError as error:
            raise UsageError(str(error)) from None

    def keywords(self) -> dict[str, Any]:
        """The inverse of `of`."""
        return asdict(self.options) | {"on_undecodable": self.on_undecodable, "keep_original": self.keep_original}
