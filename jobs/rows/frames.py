"""Decode the targets of a DataFrame with one vectorized UDF. Nothing here needs a JVM, so Spark Connect runs it."""

from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from decant.jobs.rows import targets as schemas
from decant.jobs.rows.cleaning import as_binary, clean_leaves, errors_of, malformed_records, rejected_mask
from decant.jobs.rows.expressions import conforming, leaves_of, with_leaves
from decant.jobs.rows.nested import open_leaves
from decant.jobs.rows.tally import Tally
from decant.jobs.rows.targets import ERRORS, RAW_RECORD, RECORD_PROBLEM, Each, Target, Treatment
from decant.jobs.storage.schemas import named
from decant.udfs.spark import vectorized

_RESULT = "_decant_result"
Type = TypeVar("Type")
Cleaner = Callable[..., pa.StructArray]


class Wanted(Enum):
    """What the UDF returns beside its verdict."""

    TEXT = auto()
    ERRORS = auto()
    NOTHING = auto()  # For `profile`, which looks closer at the values instead.


class Folders(NamedTuple):
    """Each row's partition, for the counts."""

    key: Column
    named: Callable[[str], str]  # From a key to its folder. It runs in the workers.


class DecodedFrame:
    """A frame with its targets decoded, and the expressions for either output.

    `schema` holds the row's own columns; the frame may have more, such as a raw log's malformed records.
    """

    def __init__(
        self,
        frame: DataFrame,
        schema: T.StructType,
        targets: Sequence[Target],
        wanted: Wanted = Wanted.TEXT,
        report: Callable[[Tally], None] | None = None,
        guard: Callable[[Cleaner], Cleaner] = lambda cleaner: cleaner,
        folders: Folders | None = None,
    ) -> None:
        self._schema, self._targets = schema, targets
        self._raw_records = RECORD_PROBLEM in frame.columns
        # As bytes: a string of invalid UTF-8 would crash pandas.
        arguments = [_leaves_as(target, "binary") for target in targets]
        types = [_inside_lists(pa.binary(), target.depth, pa.list_) for target in targets]
        if self._raw_records:
            arguments += [F.col(RECORD_PROBLEM), F.col(RAW_RECORD)]
            types += [pa.string(), pa.binary()]
        if folders:
            arguments, types = [folders.key.cast("binary"), *arguments], [pa.binary(), *types]
        fields = [T.StructField("rejected", T.BooleanType())]
        if wanted is Wanted.ERRORS:
            fields.append(T.StructField("errors", schemas.ERRORS_TYPE))
        elif wanted is Wanted.TEXT:
            for number, target in enumerate(_with_text(targets)):
                kind: T.DataType = T.StringType()
                fields.append(T.StructField(f"text{number}", _inside_lists(kind, target.depth, T.ArrayType)))
        result = T.StructType(fields)
        udf = vectorized(
            guard(_batch_cleaner(targets, result.names, wanted, report, folders and folders.named)), result, types
        )
        self.frame = frame.withColumn(_RESULT, udf(*arguments))
        self.rejected = F.col(_RESULT).getField("rejected")

    def clean_columns(self, rejected_as: Callable[[T.StructField], Column] | None = None) -> list[Column]:
        """The clean output's columns. `rejected_as` gives what a targeted column holds in a rejected row."""
        cleaned: dict[str, Column] = {}
        for number, target in enumerate(_with_text(self._targets)):
            text = F.col(_RESULT).getField(f"text{number}")
            if target.into:
                cleaned[target.into] = text
                continue
            if _returns_only_changes(target):
                text = F.coalesce(text, _leaves_as(target, "string"))
            cleaned[target.column] = with_leaves(cleaned.get(target.column, named(target.column)), target.steps, text)
        copied_from = {copy: column for column, copy in schemas.kept_originals(self._targets).items()}
        columns, targeted = [], {target.column for target in self._targets}
        for field in schemas.clean_schema(self._schema, self._targets):
            if field.name in targeted:
                value = cleaned.get(field.name, named(field.name)).cast(field.dataType)
                if rejected_as:
                    original = rejected_as(self._schema[field.name]).cast(field.dataType)
                    value = F.when(self.rejected, original).otherwise(value)
                columns.append(conforming(value, field))
            elif field.name in copied_from:
                columns.append(conforming(named(copied_from[field.name]), field))
            else:
                columns.append(conforming(cleaned[field.name], field) if field.name in cleaned else named(field.name))
        return columns

    def quarantine_columns(self, run_id: Column, source_file: Column, quarantined_at: Column) -> list[Column]:
        """The quarantine's columns, for a frame made with `Wanted.ERRORS`."""
        added = {
            ERRORS: F.col(_RESULT).getField("errors"),
            schemas.RUN_ID: run_id,
            schemas.SOURCE_FILE: source_file,
            schemas.QUARANTINED_AT: quarantined_at,
        }
        changed = {target.column for target in schemas.rewritten(self._targets)} | added.keys()
        return [
            conforming(added.get(field.name, named(field.name)), field) if field.name in changed else named(field.name)
            for field in schemas.quarantine_schema(self._schema, self._targets, self._raw_records)
        ]


def _leaves_as(target: Target, kind: str) -> Column:
    return leaves_of(named(target.column), target.steps, lambda leaf: leaf.cast(kind))


def _with_text(targets: Sequence[Target]) -> list[Target]:
    return [target for target in targets if target.treatment is not Treatment.CHECK]


def _returns_only_changes(target: Target) -> bool:
    """Where the text is never null by itself, null can stand for "unchanged", so that less travels back."""
    return not (target.depth or target.policy.on_undecodable == "null" or target.policy.options.parameter)


def _only_changes(original: pa.Array, text: pa.Array) -> pa.Array:
    return pc.if_else(pc.equal(original, as_binary(text)), pa.scalar(None, text.type), text)


def _inside_lists(kind: Type, depth: int, list_of: Callable[[Type], Type]) -> Type:
    return list_of(_inside_lists(kind, depth - 1, list_of)) if depth else kind


def _batch_cleaner(
    targets: Sequence[Target],
    fields: list[str],
    wanted: Wanted,
    report: Callable[[Tally], None] | None,
    folder_named: Callable[[str], str] | None,
) -> Cleaner:
    illustrated: set[tuple[str, str]] = set()

    def decant(*arrays: pa.Array) -> pa.StructArray:
        tally, rows = Tally(wanted is Wanted.NOTHING, illustrated), len(arrays[0])
        if folder_named and rows:
            keys = arrays[0].dictionary_encode()
            names = [folder_named(key.decode(errors="surrogateescape")) for key in keys.dictionary.to_pylist()]
            tally.begin_batch(names, keys.indices.to_numpy())
        arrays = arrays[bool(folder_named) :]
        texts: list[pa.Array] = []
        refusals = malformed_records(arrays[-2], arrays[-1], tally) if len(arrays) > len(targets) else []
        for target, array in zip(targets, arrays, strict=False):
            leaves = open_leaves(array, (Each.ELEMENT,) * target.depth)
            text, refused = clean_leaves(leaves, target, tally)
            refusals += refused
            if target.treatment is not Treatment.CHECK and wanted is Wanted.TEXT:
                texts.append(_only_changes(array, text) if _returns_only_changes(target) else leaves.replaced_by(text))
        rejected = rejected_mask(rows, refusals)
        if report:
            tally.end_batch(rejected)
            report(tally)
        rest = [errors_of(np.arange(rows), refusals)] if wanted is Wanted.ERRORS else texts
        return pa.StructArray.from_arrays([pa.array(rejected), *rest], fields)

    return decant
