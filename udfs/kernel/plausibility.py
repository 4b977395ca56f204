"""Scores how believable some bytes are as text in one charset and language. The cost is in bits: lower is better.

A character costs more the rarer it is in the language. It pays extra if its kind is odd after the previous one, such
as a Cyrillic letter straight after a Latin one, and less if the two often go together. Each change of script costs too.
"""

from typing import NamedTuple

from decant.udfs.charsets import Form, Language
from decant.udfs.kernel import weights
from decant.udfs.kernel.buffers import BARE, UNICODE, Units
from decant.udfs.kernel.characters import CUT, INVALID, SILENT, is_illegal, read_character
from decant.udfs.kernel.hooks import inlined
from decant.udfs.kernel.outcomes import Reason
from decant.udfs.kernel.syntax import LOWER_A, LOWER_Z, NUL, SPACE, Context
from decant.udfs.kernel.tables import BMP, CLASS_COUNT, KIND_COUNT, PAIR_SLOT_BITS, Candidate, Kind, Model, Role, Tables

UNLIMITED = weights.NEVER - 1

# The tables end at U+FFFF. A character beyond is scored as one that is about as rare.
EMOJI_STAND_IN = ord("❤")
HAN_STAND_IN = ord("㐀")
OTHER_STAND_IN = ord("⌬")
UNASSIGNED_STAND_IN = 0xFFF0
ORNAMENT_STAND_IN = ord("★")  # In a nickname, a letter that is used for its shape is scored as this symbol.
REPEATED_ORNAMENT_STAND_IN = ord("》")  # The first one often comes again, like a closing bracket.

# A slot of the pair table holds a check on the pair's hash, then its bonus in half bits.
PAIR_CHECK_BITS = 11
PAIR_BONUS_BITS = 5
PAIR_BONUS_UNIT = weights.BIT // 2


class Score(NamedTuple):
    cost: int
    fault: int  # A Reason, or zero if the bytes are valid in the charset.
    digest: int  # A hash of the text.


def run_slot(first: int, second: int, third: int) -> tuple[int, int]:
    """The place of three folded characters in the pair table, and the check that the slot must hold.

    For a pair, the first is zero. If the place is taken, the run is in the neighbouring one.
    """
    mixed = second * 0x1C6EF372FE95 + third * 0x1E3779B97F4B + second * third * 0x2545F491
    mixed = (mixed + first * (0x0B5297A4D1E7 + second * 0x068E31DA + third * 0x01B56C4F)) >> 16
    return mixed >> PAIR_CHECK_BITS & (1 << PAIR_SLOT_BITS) - 1, mixed & (1 << PAIR_CHECK_BITS) - 1


def run_bonus(model: Model, folded: int, previous: int, code: int) -> int:
    slot, check = run_slot(folded, model.folds[previous], model.folds[code])
    entry = model.pairs[slot] if model.pairs[slot] >> PAIR_BONUS_BITS == check else model.pairs[slot ^ 1]
    return (entry & (1 << PAIR_BONUS_BITS) - 1) * PAIR_BONUS_UNIT if entry >> PAIR_BONUS_BITS == check else 0


def pair_bonus(model: Model, previous: int, code: int) -> int:
    affinity = model.affinities[model.classes[previous] * CLASS_COUNT + model.classes[BMP + code]]
    return affinity + run_bonus(model, 0, previous, code)


def move_cost(model: Model, before: int, previous: int, code: int) -> int:
    cost = model.moves[model.kinds[previous] * KIND_COUNT + model.kinds[code]] - pair_bonus(model, previous, code)
    unknown_triple = model.unknown_triples[model.kinds[previous]]
    first, third = model.folds[before], model.folds[code]
    # A lone letter has a penalty of its own, and after an unknown pair any third letter may come.
    if (
        unknown_triple
        and first | previous | third >= 0x80
        and not first == third == SPACE
        and run_bonus(model, 0, before, previous)
    ):
        cost += unknown_triple - run_bonus(model, first, previous, code)
    return cost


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


def damage(candidate: Candidate, code: int, width: int) -> tuple[int, int]:
    """The fault and the cost of a character that is invalid, cut or illegal."""
    if code == INVALID:
        return Reason.INVALID_BYTES, candidate.invalid_cost * (1 if candidate.form == Form.UTF8 else width)
    if code == CUT:
        return Reason.TRUNCATED, weights.CUT + weights.CUT_BYTE * width
    return Reason.ILLEGAL_CHARACTER, weights.ILLEGAL_CHARACTER


@inlined
def character_cost(
    model: Model,
    candidate: Candidate,
    before: int,
    previous: int,
    code: int,
    width: int,
    last_unit: int,
    last_script: int,
) -> int:
    # A character that is already known says nothing about the charset, so it costs the same in all of them.
    language, ceiling = (
        (Language.ANY, weights.NEVER) if last_unit & UNICODE else (candidate.language, candidate.ceiling)
    )
    cost = model.costs[language * BMP + code] + move_cost(model, before, previous, code)
    script = model.scripts[model.kinds[code]]
    if code >= 0x80 and script:
        if script != last_script and candidate.form != Form.SINGLE_BYTE:  # Such a charset implies its script.
            cost += model.script_costs[script]
        if model.kinds[previous] == Kind.LATIN and width == 2 and LOWER_A | BARE <= last_unit <= LOWER_Z | BARE:
            cost += weights.SWALLOWED_LETTER
    if code == previous >= 0x80 and (not script or (code == before and script != Kind.CJK)):
        return 0  # A row such as "»»»»" or "nãããão" is no odder than its start, and is not GBK that was misread.
    if previous | code >= 0x80:
        cost = min(cost, ceiling + weights.DECORATIVE_BYTE * width)
    return max(0, cost)


def lone_letter_cost(candidate: Candidate, script: int, letters: int, foreign_letters: int) -> int:
    """Latin and Greek letters can stand among ASCII ones, as in "5μm". Letters of other alphabets rarely do."""
    mixes_with_ascii = script == Kind.LATIN or script == Kind.GREEK
    if script == Kind.CJK and letters == 1:
        is_far_fetched = candidate.role == Role.DECOY or candidate.language == Language.CHINESE_NAMES
        return weights.LONE_FAR_FETCHED_CHARACTER if is_far_fetched else weights.LONE_CHARACTER
    if script > Kind.LATIN and letters == 2 == foreign_letters:
        return weights.TWO_LETTERS
    if script <= Kind.CJK or (letters if mixes_with_ascii else foreign_letters) > 1:
        return 0
    if script == Kind.LATIN:
        return weights.LONE_LATIN_LETTER
    return (
        weights.LONE_GREEK_LETTER
        if mixes_with_ascii or (script == Kind.ARABIC and letters == 1)
        else weights.LONE_LETTER
    )


def score(tables: Tables, candidate: Candidate, units: Units, context: Context, limit: int) -> Score:
    """Score the units as this candidate reads them. Give up, with the cost NEVER, once the cost passes the limit.

    A decoy gives up sooner: at its first fault, or when the remaining bytes are sure to take it past the limit.
    """
    model, table, order = tables.model, tables.charsets[candidate.table], candidate.byte_order
    cost, before, previous = candidate.prior, NUL, NUL
    fault = digest = last_script = letters = foreign_letters = ornament = at = 0
    gives_up_early = candidate.role == Role.DECOY and limit != UNLIMITED
    takes_ornaments = candidate.language == Language.CHINESE_NAMES
    while at < len(units) and cost <= limit:
        code, width, order = read_character(table, candidate, units, at, order)
        if code >= 0 and not is_illegal(context, code, units[at], width):
            digest = (digest * 1_000_003 + code) & 0xFFFFFFFFFF
            code = stand_in(code)
            is_ornament = takes_ornaments and model.ornaments[code] != 0 and not LOWER_A <= previous <= LOWER_Z
            if is_ornament:
                ornament, code = ornament or code, REPEATED_ORNAMENT_STAND_IN if code == ornament else ORNAMENT_STAND_IN
            cost += character_cost(model, candidate, before, previous, code, width, units[at + width - 1], last_script)
            before, previous, script = previous, code, model.scripts[model.kinds[code]]
            letters += script != 0 or is_ornament
            if code >= 0x80 and script:
                foreign_letters, last_script = foreign_letters + 1, script
        elif code != SILENT:
            new_fault, penalty = damage(candidate, code, width)
            fault, cost = (fault if fault == Reason.INVALID_BYTES else new_fault), cost + penalty
        at += width
        if gives_up_early and (fault or cost + weights.LEAST_BYTE * (len(units) - at) > limit):
            cost = weights.NEVER
    if fault != Reason.TRUNCATED:
        cost += max(0, move_cost(model, before, previous, NUL))
    cost += lone_letter_cost(candidate, last_script, letters, foreign_letters)
    return Score(cost if cost <= limit else weights.NEVER, fault, digest)
