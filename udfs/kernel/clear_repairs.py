"""The shortcut for repair="all": passes sound text, and repairs ordinary mojibake, without the judgement."""

from decant.udfs.kernel import weights
from decant.udfs.kernel.alphabets import cost_as_letters
from decant.udfs.kernel.buffers import UNICODE, Bytes, Scratch, Units
from decant.udfs.kernel.hooks import Seen, observe
from decant.udfs.kernel.misreading import IMPOSSIBLE, Misreading, Suspicion, suspicion_of, undo
from decant.udfs.kernel.outcomes import CHANGED, PLAIN, Guess
from decant.udfs.kernel.shortcut import NOT_UTF8, UNCLEAR, decode_clear_double_byte, transcode_utf8
from decant.udfs.kernel.syntax import BACKSLASH, TRAITS, Trait, holds
from decant.udfs.kernel.tables import Rules, Tables

# A question mark may stand for a lost byte, and # may start a reference.
NOT_SIMPLE = Trait.ESCAPING | Trait.BARE_NUL | Trait.STRUCTURAL | Trait.BEFORE_FIELD


def repair_clear_text(tables: Tables, rules: Rules, text: Bytes, scratch: Scratch, output: Bytes) -> tuple[int, int]:
    """Return an outcome and the number of bytes written, or `UNCLEAR`."""
    units, traits, may_be_lost = scratch.units[: len(text)], 0, False
    for at in range(len(text)):
        units[at], traits = text[at], traits | TRAITS[text[at]]
        may_be_lost |= at > 0 and text[at - 1] == 0xEF and text[at] == 0xBF  # The start of U+FFFD.
    suspicion = IMPOSSIBLE if traits & NOT_SIMPLE or may_be_lost else suspicion_of(tables.misreadings, units)
    if suspicion == IMPOSSIBLE:
        return UNCLEAR, 0
    if suspicion >= Suspicion.ASCII:
        return PLAIN, 0
    misreading = Misreading.LATIN if suspicion == Suspicion.SUSPECT else Misreading.GBK
    count = undo(tables.misreadings, misreading, units, scratch.origins[:0], scratch.spare)
    if count == IMPOSSIBLE or count == len(text) or cost_as_letters(units) != weights.NEVER:
        return UNCLEAR, 0
    charset, size = decode_clear_original(tables, rules, misreading, scratch.spare[:count], output)
    if charset == UNCLEAR or holds(output[:size], BACKSLASH, BACKSLASH):
        return UNCLEAR, 0
    observe(Seen.MISREADING, misreading, units)
    observe(Seen.REPAIR, text, 0, len(text), False, charset | Guess.REPAIRED, output[:size])
    return charset | Guess.REPAIRED | CHANGED, size


def decode_clear_original(tables: Tables, rules: Rules, misreading: int, data: Units, output: Bytes) -> tuple[int, int]:
    for at in range(len(data)):
        # Sound text beside the garbled text, or a row of one symbol such as »»»», is for the judgement.
        if (data[at] & UNICODE and data[at] & 0x80) or (at > 1 and 0x80 <= data[at] == data[at - 1] == data[at - 2]):
            return UNCLEAR, 0
    size, evidence = transcode_utf8(tables, rules, data, output)
    if size == NOT_UTF8 and misreading == Misreading.LATIN and rules.double_byte.charset:
        return decode_clear_double_byte(tables, rules.double_byte, weights.MISREAD_EVIDENCE_NEEDED, data, output)
    is_clear = size >= 0 and rules.utf8.charset != 0 and evidence >= weights.UTF8_EVIDENCE_NEEDED
    return (rules.utf8.charset if is_clear else UNCLEAR), size
