"""The loops over a batch. Runs of plain values are skimmed, and copied only once some value has changed."""

from decant.udfs.kernel.outcomes import CHANGED, CHARSET_BITS, NO_ROOM, NULL, REASON_BITS
from decant.udfs.kernel.state import Plus, Wording, Work
from decant.udfs.kernel.syntax import BACKSLASH, NUL, PERCENT, PLUS
from decant.udfs.kernel.value import decode_value
from decant.udfs.native.language import Bytes, compiled, copy_bytes, entry, inlined

WINDOW_BYTES = 4096
WORD_BYTES = 8
STRIDE = 16  # A copy of this fixed size is one instruction.
LOOK_BEHIND = 3  # The bytes of UTF-8 that can stand between a lead byte and its last continuation.


@entry
def decode_rows(work: Work) -> None:
    """Decode from `work.row` on, and stop early at a row that needs larger buffers.

    `work.copied` stays zero, and the output empty, for as long as the input can serve as the output.
    """
    offsets, outcomes, output_offsets = work.input_offsets, work.outcomes, work.output_offsets
    work.window_start = work.window_end = 0
    suspect = -1
    for row in range(work.row, work.rows):
        start, end = offsets[row], offsets[row + 1]
        if suspect < start:
            suspect = next_suspect(work, start)
        if suspect < end or not is_whole(work, start, end):
            outcome = decode_row(work, start, end, outcomes[row] == NULL)
            if outcome == NO_ROOM:
                work.row = row
                return
            outcomes[row] = outcome
        output_offsets[row + 1] = work.written + end - work.copied
    work.row = work.rows


@inlined
def decode_row(work: Work, start: int, end: int, is_null: bool) -> int:
    """Decode a value into its place in the output, after the room for the plain ones that wait before it."""
    written, waiting = work.written, start - work.copied
    work.written += waiting
    outcome = NO_ROOM
    if work.written <= work.output.size:
        outcome = NULL if is_null else decode_value(work, start, end)
    if outcome == NO_ROOM or not outcome & (CHANGED | REASON_BITS):
        work.written = written
    else:
        if waiting:
            copy_bytes(work.input, work.copied, waiting, work.output, written)
        work.copied = end
    return outcome


@inlined
def is_whole(work: Work, start: int, end: int) -> bool:
    """The marks take the batch for one text, so check that no character spans this value's ends."""
    source = work.input
    if end - start > work.plan.max_bytes:
        return False
    if end < LOOK_BEHIND or start == end:
        return start == end
    is_cut = (source[end - 1] >= 0xC0) | (source[end - 2] >= 0xE0) | (source[end - 3] >= 0xF0)
    return not is_cut | (source[start] & 0xC0 == 0x80)


@inlined
def next_suspect(work: Work, at: int) -> int:
    """The first byte from here on that a plain value would not hold, or the end of the input."""
    if at < work.input.size and work.input[at] == PERCENT:
        return at
    while at < work.input.size:
        if at >= work.window_end:
            mark_window(work, at)
        place, size = at - work.window_start, work.window_end - work.window_start
        word = work.mark_words[place >> 3] >> 8 * (place & 7)
        while not word and place < size:
            place = (place | 7) + 1
            word = work.mark_words[place >> 3]
        while place < size and not work.marks[place]:
            place += 1
        if place < size:
            return work.window_start + place
        at = work.window_end
    return work.input.size


@compiled
def mark_window(work: Work, start: int) -> None:
    source, marks = work.input, work.marks
    end = min(start + WINDOW_BYTES, source.size)
    work.window_start, work.window_end = start, end
    trigger = PLUS if work.plan.plus == Plus.SPACE else PERCENT
    all_high = not work.is_text or work.plan.encodable.size > 0
    first = min(max(start, LOOK_BEHIND), end)
    for at in range(start, first):
        marks[at - start] = 1
    for at in range(first, end):  # Free of branches, so that it compiles to vector instructions.
        byte = source[at]
        is_trigger = (byte == PERCENT) | (byte == BACKSLASH) | (byte == NUL) | (byte == trigger & 0xFF)
        marks[at - start] = is_trigger | all_high & (byte >= 0x80) | breaks_utf8(source, at)


@inlined
def breaks_utf8(source: Bytes, at: int) -> bool:
    byte, previous = source[at], source[at - 1]
    must_continue = (previous >= 0xC0) | (source[at - 2] >= 0xE0) | (source[at - 3] >= 0xF0)
    is_overlong = (byte & 0xFE == 0xC0) | (previous == 0xE0) & (byte < 0xA0) | (previous == 0xF0) & (byte < 0x90)
    is_surrogate = (previous == 0xED) & (byte >= 0xA0)
    is_too_high = (byte > 0xF4) | (previous == 0xF4) & (byte >= 0x90)
    return (must_continue != (byte & 0xC0 == 0x80)) | is_overlong | is_surrogate | is_too_high


@entry
def word_rows(job: Wording) -> None:
    """Write each outcome's word, four times as fast as Arrow's `take`. Both texts have STRIDE bytes to spare."""
    outcomes, words, bounds, output, offsets = job.outcomes, job.words, job.word_offsets, job.output, job.output_offsets
    written = offsets[0] = 0
    for row in range(outcomes.size):
        key = outcomes[row] & (REASON_BITS | CHARSET_BITS)
        start, length = bounds[key], bounds[key + 1] - bounds[key]
        copy_bytes(words, start, STRIDE, output, written)
        if length > STRIDE:
            copy_bytes(words, start, length, output, written)
        written += length
        offsets[row + 1] = written
