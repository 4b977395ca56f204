"""What a table's storage would corrupt: whole schemas, which are refused, and single values, which are quarantined."""

import re

from pyspark.sql import types as T

from decant.jobs.errors import UsageError
from decant.jobs.rows.targets import Limit, Target
from decant.jobs.tables import Facts

# Formats that store any value as it is. A Hive text table can be the output too, within its limits.
_FAITHFUL_FORMATS = ("parquet", "orc", "avro", "delta", "iceberg")
_SKIPPED_LINES = ("skip.header.line.count", "skip.footer.line.count")
_NESTED_DELIMITERS = ("collection.delim", "colelction.delim", "mapkey.delim")  # Hive 2 has the misspelt one.


def check_storage(name: str, facts: Facts, schema: T.StructType, role: str) -> None:
    if facts.format not in _FAITHFUL_FORMATS and (facts.format, role) != ("hive-text", "output"):
        raise UsageError(f"{name} is stored as {facts.format}, which cannot hold the {role} faithfully.")
    if (facts.provider, facts.format) == ("hive", "avro") and re.search(r"[:<,]timestamp\b", schema.simpleString()):
        raise UsageError(f"{name} is stored as Hive's Avro, which cuts timestamps to milliseconds.")
    if facts.format == "hive-text":
        settings = _text_settings(facts)
        if (encoding := settings.get("serialization.encoding", "UTF-8")).upper() not in ("UTF-8", "UTF8"):
            raise UsageError(f"{name} stores its text as {encoding}, which turns other characters into '?'.")
        for key in (key for key in _SKIPPED_LINES if settings.get(key, "0") != "0"):
            raise UsageError(f"{name} sets {key}, so Hive would skip rows in every file that Spark writes.")


def limits_for(facts: Facts, target: Target, declared_type: str) -> tuple[Limit, ...]:
    limits = []
    if length := re.fullmatch(r"(?:var)?char\((\d+)\)", declared_type):
        limits.append(Limit(f"The text is longer than the table's {declared_type}.", longest=int(length[1])))
    if facts.format == "hive-text":
        settings = _text_settings(facts)
        separators = "\n\r" + _delimiter(settings.get("field.delim") or settings.get("serialization.format", "1"))
        if target.steps:
            separators += "\2\3\4\5\6\7\10" + "".join(_delimiter(settings.get(key, "")) for key in _NESTED_DELIMITERS)
        null = "".join(map(_escaped, settings.get("serialization.null.format", "\\N")))
        pattern = f"[{''.join(map(_escaped, separators))}]|^{null}$"
        limits.append(Limit("The text holds a line end, a separator or the null of a Hive text table.", pattern))
    return tuple(limits)


def _text_settings(facts: Facts) -> dict[str, str]:
    return facts.options | facts.properties  # Hive hands its SerDe both, and the table's properties win.


def _delimiter(setting: str) -> str:
    return chr(int(setting)) if setting.isdigit() else setting[:1]


def _escaped(character: str) -> str:
    return f"\\x{{{ord(character):x}}}"
