"""Clean one target of an Arrow batch. Both routes run this on the executors."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from decant.jobs.rows.nested import Indices, Leaves
from decant.jobs.rows.slices import slices_around
from decant.jobs.rows.tally import Tally
from decant.jobs.rows.targets import ERROR_FIELDS, RAW_RECORD, Target, Treatment
from decant.udfs.arrays import DecodedColumn, decode_column
from decant.udfs.kernel.outcomes import CORRECTED, Guess
from decant.udfs.options import Options
from decant.udfs.survey import count_garbled, survey

_CLOSE_GUESSES = Guess.CHARSET_BY_PLAUSIBILITY | Guess.REPLACED_BYTE
_FEW_ROWS = 256  # Up to here, copying the stretches between replaced rows beats copying row by row.


class Refusal(NamedTuple):
    """Values that send their rows to quarantine."""

    column: str
    rows: Indices
    reasons: pa.Array
    details: pa.Array


def clean_leaves(leaves: Leaves, target: Target, tally: Tally) -> tuple[pa.Array, list[Refusal]]:
    """Return the text for each leaf, and the refusals that the target's policy does not absorb."""
    text, refusals = leaves.values, []
    if target.treatment is not Treatment.CHECK:
        decoded = _corrected(leaves.values, target, tally)
        tally.add_column(target.name, leaves.values, decoded, leaves.rows_of)
        if target.is_reviewed:
            tally.add_doubts(target.name, leaves.values, decoded, _doubtful_rows(leaves.values, decoded, target))
        if tally.surveying and target.treatment is not Treatment.TRANSCODE:
            garbled = count_garbled(leaves.values, decoded, target.is_text)
            tally.counts[target.name].update(survey(leaves.values, decoded), garbled=garbled)
        text, refused = decoded.text, np.flatnonzero(decoded.refused)
        if len(refused) and target.policy.on_undecodable == "quarantine":
            few = DecodedColumn(pa.nulls(len(refused), pa.string()), decoded.outcomes[refused], decoded.options)
            refusals.append(Refusal(target.name, leaves.rows_of(refused), few.struct().field("reason"), few.details()))
        elif len(refused) and target.policy.on_undecodable == "keep":
            kept = [_as_text(value) for value in as_binary(leaves.values).take(refused).to_pylist()]
            text = _replaced(text, refused, pa.array(kept, text.type))
            tally.counts[target.name]["kept"] += len(refused)
        elif len(refused):
            tally.counts[target.name]["nulled"] += len(refused)
    for limit in target.limits:
        string = text.view(pa.string()) if text.type == pa.binary() else text
        if limit.pattern:
            matches = pc.match_substring_regex(string, limit.pattern)
        else:
            matches = pc.greater(pc.utf8_length(string), limit.longest)
        if len(over := np.flatnonzero(matches.fill_null(False).to_numpy(zero_copy_only=False))):
            details = pa.repeat(limit.detail, len(over))
            refusals.append(refuse(target.name, leaves.rows_of(over), "unmappable", details, text.take(over), tally))
    return text, refusals


def refuse(column: str, rows: Indices, reason: str, details: pa.Array, values: pa.Array, tally: Tally) -> Refusal:
    """Refuse values for a reason that is the job's, not the decoder's."""
    tally.add_refused(column, reason, rows, values, details)
    return Refusal(column, rows, pa.repeat(reason, len(rows)), details)


def malformed_records(problems: pa.Array, records: pa.Array, tally: Tally) -> list[Refusal]:
    if problems.null_count == len(problems):
        return []
    rows = np.flatnonzero(problems.is_valid().to_numpy(zero_copy_only=False))
    details = problems.take(rows).cast(pa.string())
    return [refuse(RAW_RECORD, rows, "malformed_record", details, records.take(rows), tally)]


def rejected_mask(row_count: int, refusals: Sequence[Refusal]) -> NDArray[np.bool_]:
    rejected = np.zeros(row_count, np.bool_)
    for refusal in refusals:
        rejected[refusal.rows] = True
    return rejected


def errors_of(wanted_rows: Indices, refusals: Sequence[Refusal]) -> pa.ListArray:
    """The `_errors` of the given rows, which are ascending and include every refused one."""
    nothing = pa.nulls(0, pa.string())
    parts = [
        pa.StructArray.from_arrays([pa.repeat(pa.scalar(column, pa.string()), len(rows)), *words], ERROR_FIELDS)
        for column, rows, *words in [Refusal("", wanted_rows[:0], nothing, nothing), *refusals]
    ]
    rows = np.concatenate([wanted_rows[:0], *(refusal.rows for refusal in refusals)])
    order = np.argsort(rows, kind="stable")
    offsets = np.append(np.searchsorted(rows[order], wanted_rows), len(rows)).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, pa.concat_arrays(parts).take(order))


def as_binary(values: pa.Array) -> pa.Array:
    return values.cast(pa.binary())


def _decoded(values: pa.Array, target: Target, options: Options) -> DecodedColumn:
    escapes = target.treatment is not Treatment.TRANSCODE
    return decode_column(values, options, is_text=target.is_text, escapes=escapes, file_charset=target.file_charset)


def _corrected(values: pa.Array, target: Target, tally: Tally) -> DecodedColumn:
    """Plain text stays untouched, whatever the corrections say."""
    options, corrections = target.policy.options, target.corrections
    decoded = _decoded(values, target, options)
    if not corrections:
        return decoded
    rows, numbers = corrections.find(values, decoded.refused | decoded.changed)
    if not len(rows):
        return decoded
    texts = corrections.texts.take(numbers)
    # A correction is the whole value. It still has to give its parameter, and to fit the target charset.
    if options.parameter or options.target_charset:
        checked = decode_column(texts, options, escapes=bool(options.parameter))
        rows, numbers, texts = (
            rows[~checked.refused],
            numbers[~checked.refused],
            checked.text.filter(pa.array(~checked.refused)),
        )
    tally.used_corrections.update(np.unique(numbers).tolist())
    outcomes = decoded.outcomes.copy()
    outcomes[rows] = CORRECTED
    return DecodedColumn(_replaced(decoded.text, rows, texts.cast(decoded.text.type)), outcomes, options)


def _replaced(values: pa.Array, rows: Indices, others: pa.Array) -> pa.Array:
    if len(rows) > _FEW_ROWS:
        return pc.replace_with_mask(values, pa.array(np.bincount(rows, minlength=len(values)) > 0), others)
    kept = enumerate(slices_around(values, rows.tolist()))
    return pa.concat_arrays([one for place, part in kept for one in (part, others[place : place + 1])])


def _doubtful_rows(values: pa.Array, decoded: DecodedColumn, target: Target) -> Indices:
    """A guess is close if listing the charsets the other way round would change it."""
    options, changed, is_doubtful = decoded.options, np.flatnonzero(decoded.changed), decoded.refused.copy()
    by_plausibility = replace(options, tie_break="plausibility", charsets=options.charsets[::-1])
    rival = _decoded(values.take(changed), target, by_plausibility).text
    agrees = pc.equal(rival, decoded.text.take(changed)).fill_null(False).to_numpy(zero_copy_only=False)
    is_doubtful[changed] = ~agrees | (decoded.outcomes[changed] & _CLOSE_GUESSES != 0)
    return np.flatnonzero(is_doubtful)


def _as_text(original: bytes) -> str:
    """A kept value must still be text, so what is not is spelt `\\xNN`."""
    return original.replace(b"\0", rb"\x00").decode("utf-8", "backslashreplace")
