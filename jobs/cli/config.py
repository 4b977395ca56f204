"""Turn the config file, with the flags on top, into the few typed values that the commands take."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any, TypeVar, get_args, get_type_hints

import msgspec

from decant.jobs.commands.options import RunOptions
from decant.jobs.errors import UsageError
from decant.jobs.publishing.options import OutputOptions
from decant.jobs.reporting.options import Reports
from decant.jobs.rows.policy import POLICY_KEYWORDS, Columns, Extraction, Policy, covers, overlap
from decant.jobs.sources.options import Input, InputFormat, TextOptions
from decant.udfs.suggest import did_you_mean

Value = TypeVar("Value")


class _Others(msgspec.Struct):
    """The keys that are not simply a field of one of the typed values."""

    input: str = ""
    format: InputFormat | None = None
    columns: list[str] = []
    extract: list[str] = []
    column: dict[str, dict[str, Any]] = {}
    spark: dict[str, str | int | float | bool] = {}
    verbose: bool = False


_STRUCTS = (_Others, TextOptions, OutputOptions, RunOptions, Reports)
_KEYS = [*POLICY_KEYWORDS, *(name for struct in _STRUCTS for name in struct.__struct_fields__)]


@dataclass(frozen=True)
class Settings:
    input: Input
    columns: Columns
    outputs: OutputOptions
    run: RunOptions
    reports: Reports
    spark: Mapping[str, object]
    verbose: bool
    given: Mapping[str, Any]  # By key, for `profile` to write back.

    def outputs_for(self, command: str) -> OutputOptions:
        """The config file of an in-place run also serves its replay."""
        if command == "replay" and self.run.in_place and not self.outputs.output:
            return msgspec.structs.replace(self.outputs, output=self.input.name)
        return self.outputs


def load_settings(config_file: str | None, flags: dict[str, Any]) -> Settings:
    """A flag wins over the file, its column sections included."""
    from_file = read_config(config_file) if config_file else {}
    in_file, in_flags = _validated(from_file, f"{config_file}: "), _validated(flags, "")
    values = from_file | flags | {"spark": in_file.spark | in_flags.spark}
    others = _converted(values, _Others)
    extractions = list(map(Extraction.parse, others.extract))
    listed = Columns(others.columns, extractions=extractions)
    sections = {
        name: {key: value for key, value in section.items() if key not in flags}
        for name, section in in_file.column.items()
        # --columns narrows the run, so the file's sections about other columns do not apply.
        if "columns" not in flags or any(overlap(name, one) for one in listed.requested + listed.read)
    }
    # A section of the file names its column, unless it only holds the settings of listed fields inside that column.
    names = others.columns + [name for name in sections if not any(covers(name, one) for one in listed.requested)]
    for name, section in in_flags.column.items():
        sections[name] = sections.get(name, {}) | section
    columns = Columns(names, {key: values[key] for key in POLICY_KEYWORDS if key in values}, sections, extractions)
    for name in ["", *sections]:
        Policy.of(**columns.keywords_for(name))
    for extraction in extractions:
        columns.policy_of(extraction)
    given = Input(others.input, others.format, _converted(values, TextOptions))
    outputs, run, reports = (
        _converted(values, OutputOptions),
        _converted(values, RunOptions),
        _converted(values, Reports),
    )
    return Settings(given, columns, outputs, run, reports, others.spark, others.verbose, values)


def read_config(config_file: str) -> dict[str, Any]:
    try:
        return dict(msgspec.toml.decode(Path(config_file).read_text(encoding="utf-8-sig")))
    except (OSError, UnicodeError, msgspec.DecodeError) as error:
        raise UsageError(f"Cannot read the config file {config_file} as UTF-8 TOML: {error}") from None


def _validated(values: dict[str, Any], origin: str) -> _Others:
    for key in values.keys() - _KEYS:
        raise UsageError(f"{origin}Unknown key {key!r}.{did_you_mean(key, _KEYS) or ' See docs/reference.md.'}")
    for struct in _STRUCTS:
        _converted(values, struct, origin)
    return _converted(values, _Others)


def _converted(values: dict[str, Any], kind: type[Value], origin: str = "") -> Value:
    try:
        return msgspec.convert(values, kind)
    except msgspec.ValidationError as error:
        if not (wrong := re.search(r"enum value '(.*)' - at `\$\.(\w+)`", str(error))):
            raise UsageError(f"{origin}{str(error).replace('$.', '')}.") from None
        choices = _choices(get_type_hints(kind)[wrong[2]])
        hint = did_you_mean(wrong[1], choices)
        raise UsageError(f"{origin}{wrong[2]} is one of {', '.join(choices)}, not {wrong[1]!r}.{hint}") from None


def _choices(kind: Any) -> list[str]:
    if isinstance(kind, type) and issubclass(kind, Enum):
        return [member.value for member in kind]
    return [kind] if isinstance(kind, str) else [choice for part in get_args(kind) for choice in _choices(part)]
