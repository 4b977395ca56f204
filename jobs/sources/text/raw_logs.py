"""CSV, TSV and JSON Lines as the input: fields keep their bytes, and a line that cannot be split keeps its own."""

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from decant.jobs.errors import UsageError
from decant.jobs.rows.expressions import leaves_of, with_leaves
from decant.jobs.rows.targets import RAW_RECORD, RECORD_PROBLEM, text_leaves
from decant.jobs.sources.source import Part
from decant.jobs.sources.text.delimited import parse_delimited
from decant.jobs.sources.text.json_lines import parse_json_lines
from decant.jobs.sources.text.lines import BYTEWISE, LINE, RAW, RECORD, Head, RawLog, read_heads
from decant.jobs.storage.frames import FILE_NAME
from decant.jobs.storage.schemas import quoted, without
from decant.jobs.storage.store import Store
from decant.udfs.suggest import did_you_mean


def read_raw_log(store: Store, log: RawLog) -> Part:
    spark, heads = store.spark, read_heads(store, log)
    declared = spark.createDataFrame([], log.text.schema).schema if log.text.schema else T.StructType()
    if log.format == "jsonl":
        frame, names = parse_json_lines(spark, log, heads)
    else:
        frame, names = parse_delimited(spark, log, heads, declared.names)
    for name in (name for name in names if name in log.files[0].partition):
        raise UsageError(f"{name!r} is both a field and a partition folder of {log.name}. Point --input at one folder.")
    if RAW_RECORD in map(str.lower, names):
        raise UsageError(
            f"{log.name} has a field {RAW_RECORD!r}, which the quarantine needs for broken lines. Rename it."
        )

    record_type = frame.schema[RECORD].dataType
    assert isinstance(record_type, T.StructType)
    types = _declared_types(declared, names, record_type)
    typed = {name: _try_cast(name, kind) for name, kind in types.items()}
    problems = [F.col(RECORD_PROBLEM)] + [
        F.when(_field(name).isNotNull() & value.isNull(), f"{name} is not a valid {types[name].simpleString()}.")
        for name, value in typed.items()
    ]
    if encoding := heads[0].encoding:
        text = F.coalesce(F.col(LINE), F.col(RECORD).cast("string"))
        # Java gives a legacy charset's unassigned codes private-use characters.
        is_invalid = text.contains("\ufffd") if encoding.startswith("utf") else text.rlike(r"[\uFFFD\uE000-\uF8FF]")
        problems.insert(0, F.when(is_invalid, f"The line is not valid {encoding}."))
    frame = frame.withColumn(RECORD_PROBLEM, F.coalesce(*problems))

    is_whole = F.col(RECORD_PROBLEM).isNull()
    values = {name: typed[name] if name in typed else _original(record_type[name], heads) for name in names}
    frame = frame.select(
        *(F.when(is_whole, value).alias(name) for name, value in values.items()),
        FILE_NAME,
        RECORD_PROBLEM,
        F.when(~is_whole, F.coalesce(F.col(RAW), F.col(RECORD).cast("string").cast("binary"))).alias(RAW_RECORD),
    )
    return Part(without(frame.schema, [FILE_NAME, RECORD_PROBLEM, RAW_RECORD]), log.files, frame=frame)


def _field(name: str) -> Column:
    return F.col(RECORD).getField(name)


def _declared_types(declared: T.StructType, names: list[str], record_type: T.StructType) -> dict[str, T.DataType]:
    """The fields that `--schema` makes something other than text."""
    by_folded_name = {name.casefold(): name for name in names}
    types: dict[str, T.DataType] = {}
    for field in declared:
        name = by_folded_name.get(field.name.casefold())
        if name is None:
            raise UsageError(f"--schema names {field.name!r}, which the input lacks.{did_you_mean(field.name, names)}")
        if not isinstance(field.dataType, T.AtomicType) or not isinstance(record_type[name].dataType, T.StringType):
            raise UsageError(f"--schema sets the types of plain top-level fields, and {name!r} is nested.")
        if not isinstance(field.dataType, T.StringType | T.BinaryType):
            types[name] = field.dataType
    return types


def _try_cast(name: str, kind: T.DataType) -> Column:
    return F.expr(f"try_cast({RECORD}.{quoted(name)} AS {kind.simpleString()})")


def _original(field: T.StructField, heads: list[Head]) -> Column:
    """Turn a field's strings back into the file's bytes, unless `--encoding` has settled their charset."""

    def original(leaf: Column) -> Column:
        raw = F.when(F.col(BYTEWISE), F.encode(leaf, "ISO-8859-1")).otherwise(leaf.cast("binary"))
        # The decoder trusts a string that is valid UTF-8, where it would weigh the same bytes against GBK.
        return raw.cast("string") if all(head.is_unicode for head in heads) else raw

    value = _field(field.name)
    for leaf in [] if heads[0].encoding else text_leaves(T.StructType([field])):
        value = with_leaves(value, leaf.steps, leaves_of(_field(field.name), leaf.steps, original))
    return value
