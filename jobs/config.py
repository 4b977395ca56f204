"""A run's settings: the config file, with the flags on top."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import msgspec

from decant.jobs.errors import UsageError
from decant.jobs.rows.policy import Policy
from decant.udfs.suggest import did_you_mean

InputFormat = Literal["parquet", "orc", "csv", "tsv", "jsonl"]
OutputFormat = Literal["parquet", "orc"]
Route = Literal["auto", "udf", "arrow"]
MissingFields = Literal["quarantine", "fill"]
ExtraFields = Literal["quarantine", "ignore"]


class ColumnSettings(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """What can be set for the job and for one column. None leaves it to the level above."""

    charsets: list[str] | None = None
    tie_break: str | None = None
    plus: str | None = None
    on_illegal: str | None = None
    target_charset: str | None = None
    on_undecodable: str | None = None
    keep_original: bool | None = None

    def chosen(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in ColumnSettings.__struct_fields__}
        return {name: value for name, value in values.items() if value is not None}


class Settings(ColumnSettings, kw_only=True):
    """Everything that a flag or the config file can set; see docs/reference.md."""

    input: str = ""
    output: str = ""
    quarantine: str = ""
    columns: list[str] = []
    column: dict[str, ColumnSettings] = {}
    partition: list[str] = []
    max_quarantined: int | str | None = None
    overwrite: bool = False
    in_place: bool = False
    dry_run: bool = False
    route: Route = "auto"
    output_format: OutputFormat | None = None
    staging: str = ""
    summary: str = ""
    report: str = ""
    sample: Annotated[int, msgspec.Meta(gt=0)] | None = None
    write_config: str = ""
    format: InputFormat | None = None
    delimiter: str | None = None
    quote: Annotated[str, msgspec.Meta(max_length=1)] = '"'
    header_line: Annotated[int, msgspec.Meta(ge=0)] = 1
    backslash_escapes: bool = False
    null_value: str = ""
    multiline: bool = False
    encoding: str = ""
    schema: str = ""
    missing_fields: MissingFields = "quarantine"
    extra_fields: ExtraFields = "quarantine"
    spark: dict[str, str | int | float | bool] = {}
    verbose: bool = False

    def chosen_for(self, name: str) -> dict[str, Any]:
        """The job's settings, then those of each column section that covers `name`, the nearest last."""
        chosen = self.chosen()
        for section in sorted(self.column, key=len):
            if covers(section, name):
                chosen |= self.column[section].chosen()
        return chosen

    def policies(self) -> dict[str, Policy]:
        inside = [name for name in self.column if any(covers(listed, name) for listed in self.columns)]
        return {name: Policy.of(**self.chosen_for(name)) for name in [*self.columns, *inside]}

    def require(self, *names: str) -> None:
        if missing := [f"--{name}" for name in names if not getattr(self, name)]:
            raise UsageError(f"Give {' and '.join(missing)}, as a flag or in the config file.")


def covers(outer: str, inner: str) -> bool:
    return f"{inner}.".casefold().startswith(f"{outer}.".casefold())


def load_settings(config_file: str | None, flags: dict[str, Any]) -> Settings:
    """Validate the file and the flags together. A flag wins over the file, its column sections included."""
    settings = _validated(_read(config_file), f"{config_file}: ") if config_file else Settings()
    given = _validated(flags, "")
    for name in flags.keys() - {"column", "spark"}:
        setattr(settings, name, getattr(given, name))
    settings.spark = settings.spark | given.spark
    for section in settings.column.values():
        for name in given.chosen():
            setattr(section, name, None)
    if "columns" in flags:
        # --columns narrows the run, so the file's sections about other columns do not apply.
        settings.column = {
            name: section
            for name, section in settings.column.items()
            if any(covers(name, listed) or covers(listed, name) for listed in settings.columns)
        }
    # A section of the file names its column, unless it only holds the settings of listed fields inside that column.
    settings.columns = settings.columns + [
        name for name in settings.column if not any(covers(name, listed) for listed in settings.columns)
    ]
    for name, section in given.column.items():
        settings.column[name] = msgspec.structs.replace(settings.column.get(name, section), **section.chosen())
    for name in ["", *settings.column]:
        Policy.of(**settings.chosen_for(name))
    return settings


def _read(config_file: str) -> Any:
    try:
        return msgspec.toml.decode(Path(config_file).read_text(encoding="utf-8-sig"))
    except (OSError, UnicodeError, msgspec.DecodeError) as error:
        raise UsageError(f"Cannot read the config file {config_file} as UTF-8 TOML: {error}") from None


def _validated(values: Any, origin: str) -> Settings:
    try:
        return msgspec.convert(values, Settings)
    except msgspec.ValidationError as error:
        known = [*Settings.__struct_fields__, *get_args(InputFormat), *get_args(Route), "fill", "ignore"]
        word = re.search(r"unknown field `(.*?)`|enum value '(.*?)'", str(error))
        wrong = word and (word[1] or word[2])
        hint = did_you_mean(wrong, set(known) - {wrong}) if wrong else ""
        raise UsageError(f"{origin}{str(error).replace('$.', '')}.{hint}") from None
