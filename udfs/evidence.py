"""Tables for the kernel's shortcut: by how much each character, taken alone, favours one charset over all others.

A value whose characters add up to enough is clear, and skips the judgement.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from decant.udfs.charset_tables import decoding_table
from decant.udfs.charsets import CHARSETS, NAMES, Charset, Decoy, Language
from decant.udfs.kernel.characters import BOM, LEAD_BYTE, REPLACEMENT
from decant.udfs.kernel.tables import BMP, Candidate, Kind, Role
from decant.udfs.kernel.weights import BIT
from decant.udfs.language_model import language_model
from decant.udfs.misreading_tables import SUSPECT_CHARACTERS

# The evidence of a character that rules out the shortcut. The longest value cannot make up for it.
VETO = -(2**31)
# The cap on one character's evidence, so that it cannot outweigh several that point to another charset.
MOST_EVIDENCE = 8 * BIT
# The cost of two bytes as noise, or as part of damaged UTF-8.
TWO_BYTES_OTHERWISE = 17 * BIT
# The cost of three bytes as another charset's text, if they are fairly common characters there.
THREE_BYTES_OTHERWISE = 23 * BIT
# A safety margin for a two-byte character of UTF-8, because the shortcut does not look at its neighbours.
UNSEEN_CONTEXT = 8 * BIT
# Added to the cost in a rare decoy. There are so many that one of them would otherwise match most Chinese characters.
RARE_DECOY_HANDICAP = 2 * BIT

_CODES = np.arange(BMP)


def utf8_evidence(candidates: list[Candidate]) -> NDArray[np.int32]:
    """The evidence for UTF-8 of each character up to U+FFFF."""
    model = language_model()
    own = model.costs[Language.ANY].astype(np.int32)
    evidence: NDArray[np.int32] = THREE_BYTES_OTHERWISE - own - model.script_costs[model.scripts[model.kinds]]
    short = _CODES[0x80:0x800]
    rivals = [candidate for candidate in _rivals(candidates, "utf-8") if _charset(candidate).is_multibyte]
    evidence[short] = _cheapest(rivals, 0xC080 | short >> 6 << 8 | short & 0x3F) - own[short] - UNSEEN_CONTEXT
    evidence = np.minimum(evidence, MOST_EVIDENCE)
    evidence[:0x80] = 0
    evidence[_rules_out_shortcut(_CODES)] = VETO
    return evidence


def double_byte_evidence(candidates: list[Candidate], charset: str) -> NDArray[np.int32]:
    """The evidence for the charset of each byte, and of each `lead << 8 | trail`."""
    own = next(candidate for candidate in candidates if NAMES[candidate.table] == charset)
    pairs = _CODES[0x8100:]
    evidence = np.zeros(BMP, np.int32)
    evidence[pairs] = np.minimum(_cheapest(_rivals(candidates, charset), pairs) - _cost(own, pairs), MOST_EVIDENCE)
    characters = decoding_table(charset)[:BMP]
    # A symbol or a letter is cheap alone, but odd among Chinese characters. Its bytes are often a word in Big5.
    is_foreign = ~np.isin(language_model().kinds[characters], (Kind.CJK, Kind.CJK_PUNCTUATION))
    evidence[(_CODES >= 0x80) & (is_foreign | (_CODES < 0x100))] = -MOST_EVIDENCE
    evidence[_rules_out_shortcut(characters) | np.isin(characters, SUSPECT_CHARACTERS)] = VETO
    return evidence


def _rules_out_shortcut(characters: NDArray[Any]) -> NDArray[np.bool_]:
    """Illegal characters beyond ASCII, and the byte-order mark."""
    is_control = (characters >= 0x80) & (characters < 0xA0)
    is_noncharacter = (characters >= 0xFDD0) & (characters < 0xFDF0)
    return np.asarray(is_control | is_noncharacter | (characters >= REPLACEMENT) | (characters == BOM))


def _charset(candidate: Candidate) -> Charset:
    return CHARSETS[NAMES[candidate.table]]


def _rivals(candidates: list[Candidate], charset: str) -> list[Candidate]:
    return [
        candidate
        for candidate in candidates
        if NAMES[candidate.table] != charset
        and _charset(candidate).has_table
        and candidate.role in (Role.LISTED, Role.DECOY)
    ]


def _cheapest(candidates: list[Candidate], pairs: NDArray[np.int_]) -> NDArray[np.int32]:
    cheapest = np.full(len(pairs), TWO_BYTES_OTHERWISE, np.int32)
    for candidate in candidates:
        handicap = RARE_DECOY_HANDICAP * (candidate.role == Role.DECOY and _charset(candidate).decoy == Decoy.RARE)
        np.minimum(cheapest, _cost(candidate, pairs) + handicap, out=cheapest)
    return cheapest


def _cost(candidate: Candidate, pairs: NDArray[np.int_]) -> NDArray[np.int32]:
    """The cost of each pair of bytes, as one character or as two."""
    model, table = language_model(), decoding_table(NAMES[candidate.table])
    costs = model.costs[candidate.language].astype(np.int32)
    first, second = table[pairs >> 8], table[pairs & 0xFF]
    as_two = costs[first] + costs[second] + model.moves[model.kinds[first], model.kinds[second]]
    if not _charset(candidate).is_multibyte:
        return np.asarray(as_two)
    return np.asarray(np.where(first == LEAD_BYTE, costs[table[pairs]], as_two))
