"""The command line's flags. Each sets the config key of its name, which validates it."""

import argparse
from collections.abc import Sequence
from typing import Any, NoReturn, get_args

from decant import __version__
from decant.jobs.errors import UsageError
from decant.jobs.sources.options import InputFormat
from decant.udfs.suggest import did_you_mean


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _flag(help_text: str, metavar: str = "", **details: Any) -> dict[str, Any]:
    """A flag without a metavar is a switch, which `--no-...` turns off when the config file has it on."""
    kind = {"metavar": metavar} if metavar else {"action": argparse.BooleanOptionalAction}
    return {"help": help_text, **kind, **details}


_INPUT = {
    "--input": _flag("a file, a folder or table:db.name", "IN"),
    "--columns": _flag("the columns to decode, such as item,payload.query", "A,B", type=_names, action="extend"),
    "--extract": _flag(
        "add a column with one parameter, such as term=referrer:wd,q; may be repeated",
        "NEW=COLUMN:A,B",
        action="append",
    ),
}
_OUTPUTS = {
    "--output": _flag("a folder or table:db.name for the clean rows", "OUT"),
    "--quarantine": _flag("a folder or table:db.name for the undecodable rows", "BAD"),
    "--staging": _flag("where runs on tables keep their state (default: _decant in the warehouse)", "DIR"),
}
_CLEAN = {
    "--max-quarantined": _flag("publish nothing if more rows are undecodable (default: 5%%)", "N|N%"),
    "--keep-original": _flag("keep each original, as bytes, in COLUMN_original"),
    "--overwrite": _flag("replace what this job did not write"),
    "--prune": _flag("delete output partitions that the input no longer has"),
    "--in-place": _flag("rewrite the input folder"),
    "--keep-replaced": _flag("in place, keep the originals this long for undo (default: 7)", "DAYS", type=float),
    "--new-only": _flag("only the partitions whose files or options have changed since their last run"),
    "--dry-run": _flag("do all but publish, and show what would change"),
    "--output-format": _flag("parquet or orc (default: orc for ORC input)", "FORMAT"),
}
_PROFILE = {
    "--sample": _flag("look at about this many rows", "ROWS", type=int),
    "--write-config": _flag("save the suggested config", "FILE.toml"),
}
_DECODING = {
    "--charsets": _flag("probed strictly, in order (default: utf-8,gbk)", "A,B", type=_names),
    "--tie-break": _flag("plausibility (default) or order", "RULE"),
    "--plus": _flag("what a + means: auto (default), space or keep", "RULE"),
    "--on-illegal": _flag("quarantine (default) or replace", "ACTION"),
    "--target-charset": _flag("refuse text that this charset cannot encode", "NAME"),
    "--structure": _flag("auto (default) keeps addresses and JSON intact; none takes a value as one text", "RULE"),
    "--parameter": _flag("replace each address with the first of these parameters that it has", "A,B", type=_names),
    "--layers": _flag("remove at most this many layers of escapes, and keep the rest", "N", type=int),
    "--repair": _flag("which mojibake to repair: decoded (default), all or off", "WHICH"),
    "--config": _flag("settings, which flags override", "FILE.toml"),
}
_RUN = {
    "--partition": _flag(
        "such as dt=2027-01-01, or dt=2027-01-01..2027-01-31; may be repeated", "NAME=VALUE", action="append"
    ),
    "--on-undecodable": _flag(
        "quarantine (default), keep or null; may be repeated", "[COLUMN=]ACTION", action="append"
    ),
    "--route": _flag("auto (default), udf or arrow", "ROUTE"),
    "--summary": _flag("write the JSON summary here", "FILE.json"),
    "--report": _flag("write an HTML report here", "FILE.html"),
    "--review": _flag("write the doubtful values here, for a person to correct", "FILE.csv"),
    "--corrections": _flag("apply such a file, once it is filled in", "FILE.csv"),
    "--conf": _flag("a Spark property; may be repeated", "KEY=VALUE", action="append"),
    "--verbose": _flag("show Spark's log and stack traces"),
}
_TEXT = {
    "--format": _flag(f"{', '.join(get_args(InputFormat))} (default: by the file's name and start)", "FORMAT"),
    "--delimiter": _flag(r"such as ';', '|+|' or '\x01' (default: comma, or tab for tsv)", "TEXT"),
    "--header-line": _flag("the line that holds the header (default: 1)", "N", type=int),
    "--no-header": {"help": "name the fields _c0, _c1...", "action": "store_const", "const": 0, "dest": "header_line"},
    "--quote": _flag("the quote character (default: \"); '' for none", "CHAR"),
    "--backslash-escapes": _flag(r"a quote inside quotes is \", as Spark writes it"),
    "--null-value": _flag(r"the field that means null, such as Hive's '\N'", "TEXT"),
    "--multiline": _flag(argparse.SUPPRESS),
    "--log-format": _flag("the server's own format line (default: combined)", "TEXT"),
    "--encoding": _flag("the one charset of the whole file", "NAME"),
    "--schema": _flag("types for some fields, such as 'id INT'; with --no-header, every field", "DDL"),
    "--missing-fields": _flag("quarantine (default) or fill", "ACTION"),
    "--extra-fields": _flag("quarantine (default) or ignore", "ACTION"),
}
_COMMANDS = {
    "clean": (
        "Decode columns, and quarantine the rows that cannot be decoded.",
        {"data": _INPUT | _OUTPUTS | _CLEAN, "decoding": _DECODING, "run": _RUN, "raw logs": _TEXT},
    ),
    "replay": (
        "Decode quarantined rows again under new options.",
        {"data": _OUTPUTS | {"--dry-run": _flag("only count")}, "decoding": _DECODING, "run": _RUN},
    ),
    "undo": (
        "Take back the last in-place run.",
        {
            "data": {"--input": _flag("the folder", "IN")}
            | {flag: _OUTPUTS[flag] for flag in ("--quarantine", "--staging")},
            "run": {
                flag: (_RUN | _DECODING)[flag]
                for flag in ("--partition", "--summary", "--config", "--conf", "--verbose")
            },
        },
    ),
    "profile": (
        "Show what is encoded and suggest a config; changes no data.",
        {"data": _INPUT | _PROFILE, "decoding": _DECODING, "run": _RUN, "raw logs": _TEXT},
    ),
    "explain": (
        "Show how one value is decoded; starts no Spark.",
        {"value": {"value": {"help": "such as %%C2%%D6%%BB%%D8%%CA%%AF"}}, "decoding": _DECODING},
    ),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


def parse_arguments(arguments: Sequence[str]) -> tuple[str, dict[str, Any]]:
    """Return the command, and only the flags that were given."""
    parser = _Parser(prog="decant", description="Clean columns that mix plain and percent-encoded text.")
    parser.add_argument("--version", action="version", version=f"decant {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (purpose, groups) in _COMMANDS.items():
        usage = f"decant {name} {'VALUE ' * (name == 'explain')}[options]"
        command = commands.add_parser(
            name, help=purpose, description=purpose, usage=usage, allow_abbrev=False, argument_default=argparse.SUPPRESS
        )
        for title, flags in groups.items():
            group = command.add_argument_group(title)
            for flag, details in flags.items():
                group.add_argument(flag, **details)

    if arguments and not arguments[0].startswith("-") and arguments[0] not in _COMMANDS:
        hint = did_you_mean(arguments[0], _COMMANDS) or f" Choose from {', '.join(_COMMANDS)}."
        raise UsageError(f"Unknown command {arguments[0]!r}.{hint}")
    parsed, unknown = parser.parse_known_args(arguments)
    given = vars(parsed)
    name = given.pop("command")
    for word in unknown:
        known = [flag for flags in _COMMANDS[name][1].values() for flag in flags]
        hint = did_you_mean(word.partition("=")[0], known) or f" See `decant {name} --help`."
        raise UsageError(f"Unknown option {word!r} for {name}.{hint}")
    return name, _as_settings(given)


def _as_settings(given: dict[str, Any]) -> dict[str, Any]:
    for choice in given.pop("on_undecodable", []):
        column, _, action = choice.rpartition("=")
        section = given.setdefault("column", {}).setdefault(column, {}) if column else given
        section["on_undecodable"] = action
    for pair in given.pop("conf", []):
        key, equals, value = pair.partition("=")
        if not equals:
            raise UsageError(f"--conf takes KEY=VALUE, not {pair!r}.")
        given.setdefault("spark", {})[key] = value
    return given
