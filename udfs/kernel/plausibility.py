"""How believable a reading is: the bits of surprise in its text.

A character costs its rarity in the candidate's language, plus the move from the previous character's kind (a
Cyrillic letter straight after a Latin one is dear), less a bonus if the two often go together. The first character of
each new script pays for that script.
"""

from enum import IntEnum

from decant.udfs.kernel import weights
from decant.udfs.kernel.characters import BARE, CUT, INVALID, SILENT, UNICODE, is_illegal, read_character
from decant.udfs.kernel.outcomes import Reason
from decant.udfs.kernel.state import Candidate, Form, Model, Reading, Role, Work
from decant.udfs.kernel.syntax import LOWER_A, LOWER_Z, NUL
from decant.udfs.native.language import compiled, inlined


class Kind(IntEnum):
    EDGE = 0  # The two ends of a value, for which NUL stands.
    SPACE = 1
    DIGIT = 2
    PUNCTUATION = 3
    PERCENT = 4
    SYMBOL = 5
    CJK_PUNCTUATION = 6
    ACCENT = 7
    CJK = 8
    LATIN = 9
    LATIN_CAPITAL = 10
    GREEK = 11
    GREEK_CAPITAL = 12
    CYRILLIC = 13
    CYRILLIC_CAPITAL = 14
    ARMENIAN = 15
    ARMENIAN_CAPITAL = 16
    HEBREW = 17
    ARABIC = 18
    THAI = 19
    RARE_LETTER = 20  # Syriac, Thaana, Yi and the like, which GBK often spells by accident.
    OTHER_LETTER = 21


KIND_COUNT = len(Kind)
UNLIMITED = weights.NEVER - 1

# The tables end at U+FFFF. A character beyond is scored as one that is about as rare.
EMOJI_STAND_IN = ord("❤")
HAN_STAND_IN = ord("㐀")
OTHER_STAND_IN = ord("⌬")
UNASSIGNED_STAND_IN = 0xFFF0

# A slot of the pair table holds a check on the pair's hash, then its bonus in half bits.
PAIR_SLOT_BITS = 18
PAIR_CHECK_BITS = 11
PAIR_BONUS_BITS = 5
PAIR_BONUS_UNIT = weights.BIT // 2


@inlined
def pair_slot(first: int, second: int) -> tuple[int, int]:
    """The place of two folded characters in the pair table, and the check that the slot must hold."""
    mixed = (first * 0x1C6EF372FE95 + second * 0x1E3779B97F4B + first * second * 0x2545F491) >> 16
    return mixed >> PAIR_CHECK_BITS & (1 << PAIR_SLOT_BITS) - 1, mixed & (1 << PAIR_CHECK_BITS) - 1


@inlined
def pair_bonus(model: Model, previous: int, code: int) -> int:
    slot, check = pair_slot(model.folds[previous], model.folds[code])
    entry = model.pairs[slot]
    return (entry & (1 << PAIR_BONUS_BITS) - 1) * PAIR_BONUS_UNIT if entry >> PAIR_BONUS_BITS == check else 0


@inlined
def move_cost(model: Model, previous: int, code: int) -> int:
    return model.moves[model.kinds[previous] * KIND_COUNT + model.kinds[code]] - pair_bonus(model, previous, code)


@inlined
def stand_in(code: int) -> int:
    if code <= 0xFFFF:
        return code
    if code & 0xFFFE == 0xFFFE:  # The noncharacters that end each plane.
        return 0xFFFF
    if 0x1F000 <= code < 0x1FB00:
        return EMOJI_STAND_IN
    if code < 0x20000 or 0xE0000 <= code < 0xE0200:
        return OTHER_STAND_IN
    return HAN_STAND_IN if code < 0x34000 else UNASSIGNED_STAND_IN


@compiled
def damage_cost(work: Work, candidate: Candidate, code: int, width: int) -> int:
    """Note the reading's gravest fault, and return the cost of this one."""
    reading = work.reading
    if code == INVALID:
        reading.fault = Reason.INVALID_BYTES
        return candidate.invalid_cost * (1 if candidate.form == Form.UTF8 else width)
    if reading.fault != Reason.INVALID_BYTES:
        reading.fault = Reason.TRUNCATED if code == CUT else Reason.ILLEGAL_CHARACTER
    return weights.CUT + weights.CUT_BYTE * width if code == CUT else weights.ILLEGAL_CHARACTER


@inlined
def character_cost(work: Work, candidate: Candidate, previous: int, code: int, at: int, width: int) -> int:
    model, reading = work.plan.model, work.reading
    # Text that is known already says nothing about the charset, so it costs the same in all.
    judged_as = work.plan.as_written if work.units[at] & UNICODE else candidate
    cost = judged_as.costs[code] + move_cost(model, previous, code)
    script = model.scripts[model.kinds[code]]
    reading.letters += script != 0
    if code >= 0x80 and script:
        reading.foreign_letters += 1
        if script != reading.script:
            cost += model.script_costs[script]
            reading.script = script
        last = work.units[at + width - 1]
        if model.kinds[previous] == Kind.LATIN and width == 2 and LOWER_A | BARE <= last <= LOWER_Z | BARE:
            cost += weights.SWALLOWED_LETTER
    if max(previous, code) >= 0x80:
        cost = min(cost, judged_as.ceiling + weights.DECORATIVE_BYTE * width)
    return max(0, cost)


@inlined
def lone_letter_cost(reading: Reading) -> int:
    """Latin and Greek letters have a place among ASCII ones, as in "5μm". Those of other alphabets do not."""
    keeps_company = reading.script == Kind.LATIN or reading.script == Kind.GREEK
    if reading.script <= Kind.CJK or (reading.letters if keeps_company else reading.foreign_letters) > 1:
        return 0
    if reading.script == Kind.LATIN:
        return weights.LONE_LATIN_LETTER
    return weights.LONE_GREEK_LETTER if keeps_company else weights.LONE_LETTER


@compiled
def read(work: Work, candidate: Candidate, limit: int) -> None:
    """Fill `work.reading`. A reading is given up, at the cost NEVER, once it passes the limit.

    A decoy is given up sooner: at its first fault, or when the bytes that are left will take it past the limit.
    """
    reading = work.reading
    reading.fault = reading.script = reading.letters = reading.foreign_letters = 0
    work.byte_order = candidate.byte_order
    cost, previous, digest, at = candidate.prior, NUL, 0, 0
    is_on_trial = candidate.role == Role.DECOY and limit != UNLIMITED
    while at < work.count and cost <= limit:
        code, width = read_character(work, candidate, at)
        if code >= 0 and not is_illegal(work, code, at, width):
            digest = (digest * 1_000_003 + code) & 0xFFFFFFFFFF
            code = stand_in(code)
            cost += character_cost(work, candidate, previous, code, at, width)
            previous = code
        elif code != SILENT:
            cost += damage_cost(work, candidate, code, width)
        at += width
        if is_on_trial and (reading.fault or cost + weights.LEAST_BYTE * (work.count - at) > limit):
            cost = weights.NEVER
    if reading.fault != Reason.TRUNCATED:
        cost += max(0, move_cost(work.plan.model, previous, NUL))
    cost += lone_letter_cost(reading)
    reading.cost = cost if cost <= limit else weights.NEVER
    reading.digest = digest
