"""The data behind `decant.udfs.kernel.plausibility`: the generated table, and the moves between kinds of character."""

import io
from functools import cache
from importlib import resources
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from decant.udfs.kernel.tables import Kind
from decant.udfs.kernel.weights import BIT

TABLE_FILE = "language_table.npz"

# Everything below is in bits.

# The cost of starting to use a script. Read as UTF-8, the GBK bytes of 图片 are Greek and those of 学习 are Cyrillic.
SCRIPT_COSTS = {
    Kind.CJK: 1,
    Kind.LATIN: 1,
    Kind.GREEK: 6.5,
    Kind.CYRILLIC: 5.5,
    Kind.ARMENIAN: 9,
    Kind.HEBREW: 7,
    Kind.ARABIC: 5,
    Kind.THAI: 6,
    Kind.RARE_LETTER: 22,
    Kind.OTHER_LETTER: 7,
}
CAPITALS = {
    Kind.LATIN_CAPITAL: Kind.LATIN,
    Kind.GREEK_CAPITAL: Kind.GREEK,
    Kind.CYRILLIC_CAPITAL: Kind.CYRILLIC,
    Kind.ARMENIAN_CAPITAL: Kind.ARMENIAN,
}
# The cost of each pair of letters in these scripts. A pair that is in the table earns a bonus that outweighs it.
UNKNOWN_PAIR = {
    Kind.CJK: 1.5,
    **dict.fromkeys((Kind.LATIN, Kind.GREEK, Kind.CYRILLIC, Kind.ARMENIAN, Kind.HEBREW, Kind.ARABIC, Kind.THAI), 3.5),
}
UNKNOWN_TRIPLE = 1.75  # The same for three letters of an alphabet, of which one is not ASCII.

# The cost of a character of the column's kind after one of the row's kind. LATIN stands for every alphabet.
_MOVES = {
    #                      EDGE SPACE DIGIT PUNCT. %  SYMBOL CJK_P. ACCENT CJK  LATIN
    Kind.EDGE:            (0,   5,    4,    4,     6,  6,    5,     16,    1,    1),
    Kind.SPACE:           (5,   4,    4,    4,     6,  6,    6,     14,    1.5,  1),
    Kind.DIGIT:           (2,   2,    1,    3,     3,  6,    6,     16,    2,    4),
    Kind.PUNCTUATION:     (2,   2,    3,    3,     6,  7,    7,     14,    3,    2),
    Kind.PERCENT:         (1,   1,    5,    3,     5,  8,    6,     16,    3,    4),
    Kind.SYMBOL:          (2,   2,    3,    4,     8,  4,    5,      8,    3,    3),
    Kind.CJK_PUNCTUATION: (2,   3,    4,    6,     8,  6,    3,     16,    1,    3),
    Kind.ACCENT:          (2,   2,    6,    4,    10,  8,    8,      4,   10,    1),
    Kind.CJK:             (1.5, 4,    5,    7,    10,  8,    5,     16,    0.25, 7),
    Kind.LATIN:           (3,   2.5,  5.5,  4.5,  11,  9.5,  7.5,    9,    4.5,  0.25),
}  # fmt: skip
TWO_ALPHABETS_TOUCH = 17  # "karhu鞋" is not "karhuЬ".
ALPHABET_TOUCHES_CJK = 8  # For alphabets other than Latin, which is common in Chinese text.
CAPITAL_FIRST = 1
CAPITAL_AFTER_CAPITAL = 2
CAPITAL_AFTER_SMALL = 8  # Mojibake changes case at random.


class LanguageModel(NamedTuple):
    kinds: NDArray[np.uint8]  # Of each character.
    folds: NDArray[np.uint16]  # Each character in the form that the pair table uses.
    costs: NDArray[np.uint8]  # By language, then character.
    pairs: NDArray[np.uint16]  # And triples.
    classes: NDArray[np.uint8]  # Of each CJK character as the first of a pair, then as the second.
    affinities: NDArray[np.int8]  # The bonus for each class after each other.
    ornaments: NDArray[np.uint8]  # A one for each character that nicknames use as a symbol.
    unknown_triples: NDArray[np.uint8]  # By the kind of the middle letter. Zero if the table has no such triples.
    moves: NDArray[np.uint8]  # By previous kind, then kind.
    scripts: NDArray[np.uint8]  # Of each kind, as the kind of its small letters. Zero for none.
    script_costs: NDArray[np.uint8]


@cache
def language_model() -> LanguageModel:
    with np.load(io.BytesIO(resources.files("decant.udfs").joinpath(TABLE_FILE).read_bytes())) as table:
        return LanguageModel(
            **table,
            unknown_triples=np.array([BIT * UNKNOWN_TRIPLE * _has_triples(kind) for kind in Kind], np.uint8),
            moves=np.array([[BIT * _move(previous, kind) for kind in Kind] for previous in Kind], np.uint8),
            scripts=np.array([script_of(kind) or 0 for kind in Kind], np.uint8),
            script_costs=np.array([BIT * SCRIPT_COSTS.get(kind, 0) for kind in Kind], np.uint8),
        )


def script_of(kind: Kind) -> Kind | None:
    return kind if kind in SCRIPT_COSTS else CAPITALS.get(kind)


def _has_triples(kind: Kind) -> bool:
    return kind != Kind.CJK and script_of(kind) in UNKNOWN_PAIR


def _move(previous: Kind, kind: Kind) -> float:
    cost = _MOVES[min(previous, Kind.LATIN)][min(kind, Kind.LATIN)] + _case_cost(previous, kind)
    before, after = script_of(previous), script_of(kind)
    if before == after:
        return cost + (UNKNOWN_PAIR.get(before, 0) if before else 0)
    if previous >= Kind.LATIN and kind >= Kind.LATIN:
        return cost + TWO_ALPHABETS_TOUCH
    other, letter = sorted((previous, kind))
    alphabet = script_of(letter)
    if alphabet is None or alphabet == Kind.CJK:
        return cost
    if other == Kind.CJK:
        return cost + ALPHABET_TOUCHES_CJK * (alphabet != Kind.LATIN)
    # The start or the end of a word, which the table stores as a pair with a space.
    return cost + UNKNOWN_PAIR.get(alphabet, 0)


def _case_cost(previous: Kind, kind: Kind) -> float:
    if kind not in CAPITALS:
        return 0.5 if previous in CAPITALS and kind == CAPITALS[previous] else 0
    if previous == kind:
        return CAPITAL_AFTER_CAPITAL
    return CAPITAL_AFTER_SMALL if previous == CAPITALS[kind] else CAPITAL_FIRST
