"""Find the text that column names refer to, and derive the outputs' schemas from it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import groupby
from typing import NamedTuple

from pyspark.sql import types as T

from decant.jobs.errors import UsageError
from decant.jobs.rows.corrections import Corrections
from decant.jobs.rows.policy import Columns, Policy
from decant.jobs.storage.frames import RESERVED
from decant.jobs.storage.schemas import DECLARED_TYPE, LeafPath
from decant.udfs.suggest import did_you_mean

ERRORS, RUN_ID, SOURCE_FILE, QUARANTINED_AT = "_errors", "_run_id", "_source_file", "_quarantined_at"
# Raw logs only: a line that could not be split into fields, and why not.
RAW_RECORD, RECORD_PROBLEM = "_raw_record", "_decant_problem"
ERROR_FIELDS = ("column", "reason", "detail")
ERRORS_TYPE = T.ArrayType(T.StructType([T.StructField(name, T.StringType()) for name in ERROR_FIELDS]))
QUARANTINE_FIELDS = [
    T.StructField(ERRORS, ERRORS_TYPE),
    T.StructField(RUN_ID, T.StringType()),
    T.StructField(SOURCE_FILE, T.StringType()),
    T.StructField(QUARANTINED_AT, T.TimestampType()),
]


class Each(Enum):
    """A step into every item of a collection. A string is a step into that field of a struct."""

    ELEMENT = auto()
    MAP_VALUE = auto()


Steps = tuple[str | Each, ...]
_DEFAULT_POLICY = Policy()


class Treatment(str, Enum):
    DECODE = "decode"  # A named column.
    TRANSCODE = "transcode"  # Any other field of a raw log: it needs a charset, but its escapes stay.
    CHECK = "check"  # Left as it is, and only held to the destination's limit.
    EXTRACT = "extract"  # Left as it is, but its parameter goes into a new column.


class Limit(NamedTuple):
    """Text that a destination would corrupt: what matches a regular expression, or is too many characters."""

    detail: str
    pattern: str = ""
    longest: int = 0


@dataclass(frozen=True)
class Target:
    """One string or binary leaf of the schema."""

    column: str
    steps: Steps
    is_text: bool
    policy: Policy = _DEFAULT_POLICY
    treatment: Treatment = Treatment.DECODE
    limits: tuple[Limit, ...] = ()
    into: str = ""  # The new column, for EXTRACT.
    file_charset: str = ""  # In a raw log: the one that the other lines of the file show.
    corrections: Corrections | None = None
    is_reviewed: bool = False  # Whether its doubtful values are collected.

    @property
    def names(self) -> tuple[str, ...]:
        return (self.column, *(step for step in self.steps if isinstance(step, str)))

    @property
    def name(self) -> str:
        return self.into or ".".join(self.names)

    @property
    def path(self) -> LeafPath:
        return tuple(name.lower() for name in self.names)

    @property
    def depth(self) -> int:
        """How many arrays and maps lie above the leaf."""
        return sum(isinstance(step, Each) for step in self.steps)


def text_leaves(schema: T.StructType) -> list[Target]:
    return [
        Target(column.name, steps, is_text=not isinstance(kind, T.BinaryType))
        for column in schema
        for steps, kind in _walk(column.dataType, ())
        if isinstance(kind, T.StringType | T.BinaryType)
    ]


def find_targets(
    schema: T.StructType, policies: Mapping[str, Policy], partition_columns: Sequence[str] = ()
) -> list[Target]:
    """Resolve names to leaves, in schema order. A struct stands for all text inside it; the longer name wins."""
    types: dict[tuple[str, ...], T.DataType] = {}
    for column in schema:
        for steps, kind in _walk(column.dataType, ()):
            types.setdefault(Target(column.name, steps, is_text=True).names, kind)
    leaves = text_leaves(schema)
    chosen: dict[Target, Policy] = {}
    spellings: dict[str, list[tuple[str, ...]]] = defaultdict(list)
    for names in types:
        spellings[".".join(names).casefold()].append(names)
    by_column = {column: list(own) for column, own in groupby(leaves, lambda leaf: leaf.column)}
    for name in sorted(policies, key=len):
        names = _resolve(name, spellings)
        if names[0] in partition_columns:
            raise UsageError(
                f"Column {name!r} is a partition column, which Decant cannot decode. Leave it out of --columns."
            )
        inside = [leaf for leaf in by_column.get(names[0], []) if leaf.names[: len(names)] == names]
        if not inside:
            hint = did_you_mean(name, [leaf.name for leaf in leaves]) or " Name a string or binary column."
            raise UsageError(f"Column {name!r} is {types[names].simpleString()}, not text.{hint}")
        chosen |= dict.fromkeys(inside, policies[name])
    targets = [replace(leaf, policy=chosen[leaf]) for leaf in leaves if leaf in chosen]
    added = [*kept_originals(targets).values(), *(column.name for column in QUARANTINE_FIELDS)]
    for name in {column.lower() for column in schema.names} & {name.lower() for name in added}:
        advice = " To decode a quarantine again, use `decant replay`." if ERRORS in schema.names else " Rename it."
        raise UsageError(f"The input already has a column {name!r}, which Decant would add.{advice}")
    for name in (name for name in schema.names if name.lower().startswith(RESERVED)):
        raise UsageError(f"The input has a column {name!r}, and Decant uses such names for its own work. Rename it.")
    return targets


def find_extractions(
    schema: T.StructType, columns: Columns, targets: Sequence[Target], partition_columns: Sequence[str]
) -> list[Target]:
    taken = [*clean_schema(schema, targets).names, *(column.name for column in QUARANTINE_FIELDS), RAW_RECORD]
    found = []
    for extraction in columns.extractions:
        name, column, _ = extraction
        leaf, *others = find_targets(schema, {column: columns.policy_of(extraction)}, partition_columns)
        if others or leaf.depth:
            raise UsageError(f"--extract {name} needs one address in each row, and {column!r} can hold several.")
        if name.lower() in map(str.lower, taken) or name.lower().startswith(RESERVED):
            raise UsageError(f"--extract cannot add {name!r}: the name is taken. Choose another.")
        if "." in name:
            raise UsageError(f"--extract adds whole columns, so {name!r} cannot have a dot. Choose another name.")
        taken.append(name)
        found.append(replace(leaf, treatment=Treatment.EXTRACT, into=name))
    return found


def with_other_leaves(
    schema: T.StructType, targets: list[Target], policy: Policy, treatment: Treatment
) -> list[Target]:
    """Add every leaf that is not a target yet."""
    known = {(target.column, target.steps): target for target in targets if not target.into}
    other = replace(policy, keep_original=False)
    return [
        known.get((leaf.column, leaf.steps)) or replace(leaf, policy=other, treatment=treatment)
        for leaf in text_leaves(schema)
    ] + extracted(targets)


def rewritten(targets: Sequence[Target]) -> list[Target]:
    return [target for target in targets if target.treatment in (Treatment.DECODE, Treatment.TRANSCODE)]


def extracted(targets: Sequence[Target]) -> list[Target]:
    return [target for target in targets if target.treatment is Treatment.EXTRACT]


def kept_originals(targets: Sequence[Target]) -> dict[str, str]:
    """The columns whose original is kept, each with the name of its copy."""
    return {target.column: f"{target.column}_original" for target in targets if target.policy.keep_original}


def clean_schema(schema: T.StructType, targets: Sequence[Target]) -> T.StructType:
    originals = kept_originals(targets)
    as_bytes = {column.name: column for column in binary_schema(schema, targets)}
    columns = []
    for column in _retyped(schema, targets, T.StringType()):
        columns.append(column)
        if column.name in originals:
            columns.append(T.StructField(originals[column.name], as_bytes[column.name].dataType))
    return T.StructType(columns + [T.StructField(target.into, T.StringType()) for target in extracted(targets)])


def binary_schema(schema: T.StructType, targets: Sequence[Target]) -> T.StructType:
    """The original row with the targets as bytes, since a string of invalid UTF-8 breaks most readers."""
    return _retyped(schema, targets, T.BinaryType())


def quarantine_schema(schema: T.StructType, targets: Sequence[Target], raw_records: bool = False) -> T.StructType:
    raw = [T.StructField(RAW_RECORD, T.BinaryType())] if raw_records else []
    return T.StructType(binary_schema(schema, targets).fields + QUARANTINE_FIELDS + raw)


def _walk(kind: T.DataType, steps: Steps) -> Iterator[tuple[Steps, T.DataType]]:
    yield steps, kind
    if isinstance(kind, T.StructType):
        for child in kind:
            yield from _walk(child.dataType, (*steps, child.name))
    elif isinstance(kind, T.ArrayType):
        yield from _walk(kind.elementType, (*steps, Each.ELEMENT))
    elif isinstance(kind, T.MapType):
        yield from _walk(kind.valueType, (*steps, Each.MAP_VALUE))


def _resolve(name: str, known: Mapping[str, list[tuple[str, ...]]]) -> tuple[str, ...]:
    """Match as Spark does, without regard to case. A column with a dot in its name wins over a struct's field."""
    if not (matches := known.get(name.casefold())):
        dotted = [".".join(names) for alike in known.values() for names in alike]
        listing = f" The columns are {', '.join(map(repr, dotted[:12]))}{' and more' * (len(dotted) > 12)}."
        raise UsageError(f"The input has no column {name!r}.{did_you_mean(name, dotted) or listing}")
    return min(matches, key=lambda names: (".".join(names) != name, len(names)))


def _retyped(schema: T.StructType, targets: Sequence[Target], leaf_type: T.DataType) -> T.StructType:
    return _retyped_struct(schema, [(target.column, *target.steps) for target in rewritten(targets)], leaf_type)


def _retyped_struct(struct: T.StructType, paths: list[Steps], leaf_type: T.DataType) -> T.StructType:
    children, inside = [], defaultdict(list)
    for path in paths:
        inside[path[0]].append(path[1:])
    for child in struct:
        if below := inside[child.name]:
            kind = _retyped_value(child.dataType, below, leaf_type)
            metadata = {k: v for k, v in child.metadata.items() if k != DECLARED_TYPE or kind == child.dataType}
            child = T.StructField(child.name, kind, True, metadata)
        children.append(child)
    return T.StructType(children)


def _retyped_value(kind: T.DataType, paths: list[Steps], leaf_type: T.DataType) -> T.DataType:
    below = [path[1:] for path in paths]
    if isinstance(kind, T.StructType):
        return _retyped_struct(kind, paths, leaf_type)
    if isinstance(kind, T.ArrayType):
        return T.ArrayType(_retyped_value(kind.elementType, below, leaf_type))
    if isinstance(kind, T.MapType):
        return T.MapType(kind.keyType, _retyped_value(kind.valueType, below, leaf_type))
    return kind if type(kind) is type(leaf_type) else leaf_type  # A string keeps its collation.
