"""How one column is treated: the decoder's options, and what the job does around them."""

import re
from dataclasses import asdict, dataclass, field, fields
from typing import Any, NamedTuple

from decant.jobs.errors import UsageError
from decant.udfs.options import Options
from decant.udfs.suggest import did_you_mean

ON_UNDECODABLE = ("quarantine", "keep", "null")
POLICY_KEYWORDS = (*(option.name for option in fields(Options)), "on_undecodable", "keep_original")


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
        if not isinstance(keep_original, bool):
            raise UsageError(f"keep_original is true or false, not {keep_original!r}.")
        for keyword in options.keys() - POLICY_KEYWORDS:
            raise UsageError(f"Unknown option {keyword!r}.{did_you_mean(keyword, POLICY_KEYWORDS)}")
        try:
            return Policy(Options.of(**options), on_undecodable, keep_original)
        except (ValueError, TypeError) as error:
            raise UsageError(str(error)) from None

    def keywords(self) -> dict[str, Any]:
        """The inverse of `of`."""
        return asdict(self.options) | {"on_undecodable": self.on_undecodable, "keep_original": self.keep_original}


class Extraction(NamedTuple):
    """A new column that holds one parameter of the addresses in another."""

    name: str
    column: str
    parameters: str  # Separated by commas.

    @staticmethod
    def parse(text: str) -> "Extraction":
        if not (parts := re.fullmatch(r"\s*([^=]*[^=\s])\s*=\s*([^:]*[^:\s])\s*:(.+)", text)):
            raise UsageError(f"--extract takes NEW=COLUMN:NAME,NAME, such as term=referrer:wd,q, not {text!r}.")
        return Extraction(*parts.groups())


@dataclass(frozen=True)
class Columns:
    """The columns to decode, with the policy keywords that were given for all of them and for single ones."""

    names: list[str] = field(default_factory=list)
    shared: dict[str, Any] = field(default_factory=dict)
    sections: dict[str, dict[str, Any]] = field(default_factory=dict)
    extractions: list[Extraction] = field(default_factory=list)

    @property
    def requested(self) -> list[str]:
        """The columns that a run writes anew."""
        return [*self.names, *(extraction.name for extraction in self.extractions)]

    @property
    def read(self) -> list[str]:
        """The columns that must hold text."""
        return [*self.names, *(extraction.column for extraction in self.extractions)]

    def keywords_for(self, name: str) -> dict[str, Any]:
        """The shared keywords, then those of each section that covers `name`, the nearest last."""
        keywords = dict(self.shared)
        for section in sorted(self.sections, key=len):
            if covers(section, name):
                keywords |= self.sections[section]
        return keywords

    def policies(self) -> dict[str, Policy]:
        inside = [name for name in self.sections if any(covers(listed, name) for listed in self.names)]
        return {name: Policy.of(**self.keywords_for(name)) for name in [*self.names, *inside]}

    def policy_of(self, extraction: Extraction) -> Policy:
        """That of the column with the addresses, under the new column's own section."""
        keywords = self.keywords_for(extraction.column) | self.sections.get(extraction.name, {})
        keywords.update(parameter=extraction.parameters, keep_original=False)
        return Policy.of(**keywords)


def covers(outer: str, inner: str) -> bool:
    """Whether `inner` is the column `outer`, or a field inside it."""
    return f"{inner}.".casefold().startswith(f"{outer}.".casefold())


def overlap(one: str, other: str) -> bool:
    return covers(one, other) or covers(other, one)
