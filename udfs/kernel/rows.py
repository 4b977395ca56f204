"""The loops over a batch. Plain values are skipped in runs, and are copied only if some other value changes."""

from ctypes import Structure

from decant.udfs.kernel.buffers import Bytes, Offsets, Outcomes, Scratch, ShortOffsets, Units, copy
from decant.udfs.kernel.outcomes import CHANGED, CHARSET_BITS, NO_ROOM, NULL, REASON_BITS
from decant.udfs.kernel.skim import WINDOW_BYTES, Marks, is_whole, next_suspect
from decant.udfs.kernel.structure import shape_of
from decant.udfs.kernel.tables import Rules, Tables
from decant.udfs.kernel.value import decode_value
from decant.udfs.records import record

LABEL_BITS = REASON_BITS | CHARSET_BITS
STRIDE = 16  # Copying this many bytes takes one instruction, and no branch on the length.


@record
class Progress(Structure):
    """Where the kernel starts, and where it stopped."""

    row: int
    copied: int  # The output accounts for the input up to here. Zero while the input can serve as the output.
    written: int
    wanted: int  # The size of the text that did not fit, if the kernel stopped early.


def decode_rows(
    tables: Tables,
    rules: Rules,
    data: Bytes,
    offsets: Offsets,
    marks: Marks,
    draft: Bytes,
    scratch: Scratch,
    output: Bytes,
    output_offsets: Offsets,
    outcomes: Outcomes,
    progress: Progress,
) -> None:
    """Decode from `progress.row` on, and stop early at a row that needs larger buffers."""
    data, row, copied, written = data[: offsets[len(outcomes)]], progress.row, progress.copied, progress.written
    suspect, marked, changes_all = -1, -WINDOW_BYTES, rules.parameters[0] != 0
    while row < len(outcomes):
        start, end = offsets[row], offsets[row + 1]
        if suspect < start:
            suspect, marked = (-1, marked) if changes_all else next_suspect(rules, data, start, marked, marks)
        if suspect < end or not is_whole(data, start, end):
            place = written + start - copied  # Leaves room for the plain values that have not been copied yet.
            outcome, size = NULL, 0
            if outcomes[row] != NULL:
                outcome, size = decode_value(tables, rules, data[start:end], draft, scratch, output[place:])
            if outcome == NO_ROOM or place > len(output):
                progress.wanted = size
                break
            if outcome & (CHANGED | REASON_BITS):
                if copied < start:
                    copy(data[copied:start], output[written:])
                written, copied = place + (0 if outcome & REASON_BITS else size), end
            outcomes[row] = outcome
        row += 1
        output_offsets[row] = written + end - copied
    progress.row, progress.copied, progress.written = row, copied, written


def label_rows(outcomes: Outcomes, labels: Bytes, bounds: Offsets, output: Bytes, output_offsets: ShortOffsets) -> None:
    """Write each outcome's label, faster than Arrow's `take`. `labels` and `output` need STRIDE spare bytes."""
    written = output_offsets[0] = 0
    for row in range(len(outcomes)):
        key = outcomes[row] & LABEL_BITS
        start, end = bounds[key], bounds[key + 1]
        output[written : written + STRIDE] = labels[start : start + STRIDE]
        if end - start > STRIDE:
            copy(labels[start:end], output[written:])
        written += end - start
        output_offsets[row + 1] = written


def shape_rows(data: Bytes, offsets: Offsets, spare: Units, shapes: Bytes) -> None:
    for row in range(len(shapes)):
        shapes[row] = shape_of(data[offsets[row] : offsets[row + 1]], True, spare)
