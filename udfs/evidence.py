"""Tables for the kernel's shortcut: by how much each character, taken alone, favours one charset over all others.

A value whose characters add up to enough is clear, and skips the judgement.
"""

import numpy as np
from numpy.typing import NDArray

from decant.udfs.candidates import RARE_DECOYS, Account
from decant.udfs.charset_tables import DOUBLE_BYTE, decoding_table
from decant.udfs.kernel.characters import BOM, LEAD_BYTE, REPLACEMENT
from decant.udfs.kernel.state import Form, Role
from decant.udfs.kernel.weights import BIT
from decant.udfs.language_model import Language, language_model

# Below anything that the other characters of the longest value can make up for.
VETO = -(2**31)
# One character, however telling, does not settle a value of others that point elsewhere.
MOST_EVIDENCE = 8 * BIT
# What two bytes cost as noise, or as part of damaged UTF-8.
TWO_BYTES_OTHERWISE = 15 * BIT
# What three bytes cost as another charset's text, if they are fairly common characters there.
THREE_BYTES_OTHERWISE = 23 * BIT
# What a two-byte character of UTF-8 may pay for its neighbours, which the shortcut does not look at.
UNSEEN_CONTEXT = 8 * BIT
# Without it, one or another of the many rare decoys would match most Chinese characters.
RARE_DECOY_HANDICAP = 2 * BIT

_CODES = np.arange(0x10000)


def utf8_evidence(accounts: list[Account]) -> NDArray[np.int32]:
    """For each character up to U+FFFF."""
    model = language_model()
    own = model.costs[Language.ANY].astype(np.int32)
    evidence: NDArray[np.int32] = THREE_BYTES_OTHERWISE - own - model.script_costs[model.scripts[model.kinds]]
    short = _CODES[0x80:0x800]
    rivals = [account for account in _rivals(accounts, "utf-8") if account.charset in DOUBLE_BYTE]
    evidence[short] = _cheapest(rivals, 0xC080 | short >> 6 << 8 | short & 0x3F) - own[short] - UNSEEN_CONTEXT
    evidence = np.minimum(evidence, MOST_EVIDENCE)
    evidence[:0x80] = 0
    evidence[_needs_attention(_CODES)] = VETO
    return evidence


def double_byte_evidence(accounts: list[Account], charset: str) -> NDArray[np.int32]:
    """For each byte, and each `lead << 8 | trail`."""
    own = next(account for account in accounts if account.charset == charset)
    pairs = _CODES[0x8100:]
    evidence = np.zeros(0x10000, np.int32)
    evidence[pairs] = np.minimum(_cheapest(_rivals(accounts, charset), pairs) - _cost(own, pairs), MOST_EVIDENCE)
    evidence[0x80:0x100] = -MOST_EVIDENCE
    evidence[_needs_attention(decoding_table(charset)[:0x10000])] = VETO
    return evidence


def _needs_attention(characters: NDArray[np.integer]) -> NDArray[np.bool_]:
    """Illegal characters beyond ASCII, and the byte-order mark."""
    is_control = (characters >= 0x80) & (characters < 0xA0)
    is_noncharacter = (characters >= 0xFDD0) & (characters < 0xFDF0)
    return np.asarray(is_control | is_noncharacter | (characters >= REPLACEMENT) | (characters == BOM))


def _rivals(accounts: list[Account], charset: str) -> list[Account]:
    return [
        account
        for account in accounts
        if account.charset != charset
        and account.form in (Form.TABLE, Form.GB18030)
        and account.role in (Role.LISTED, Role.DECOY)
    ]


def _cheapest(accounts: list[Account], pairs: NDArray[np.int_]) -> NDArray[np.int32]:
    cheapest = np.full(len(pairs), TWO_BYTES_OTHERWISE, np.int32)
    for account in accounts:
        handicap = RARE_DECOY_HANDICAP * (account.role == Role.DECOY and account.charset in RARE_DECOYS)
        np.minimum(cheapest, _cost(account, pairs) + handicap, out=cheapest)
    return cheapest


def _cost(account: Account, pairs: NDArray[np.int_]) -> NDArray[np.int32]:
    """Of two bytes, as one character or as two."""
    model, table = language_model(), decoding_table(account.charset)
    costs = model.costs[account.language].astype(np.int32)
    first, second = table[pairs >> 8], table[pairs & 0xFF]
    as_two = costs[first] + costs[second] + model.moves[model.kinds[first], model.kinds[second]]
    if account.charset not in DOUBLE_BYTE:
        return np.asarray(as_two)
    return np.asarray(np.where(first == LEAD_BYTE, costs[table[pairs]], as_two))
