"""The tables of `decant.udfs.kernel.misreading`, built from Python's codecs."""

import numpy as np
from numpy.typing import NDArray

from decant.udfs.charset_tables import decode_each, decoding_table
from decant.udfs.kernel.characters import LEAD_BYTE, NO_CHARACTER, REPLACEMENT
from decant.udfs.kernel.misreading import STATE_BITS, Suspicion
from decant.udfs.kernel.tables import BMP

# A reference has #, and 锟斤拷 may stand beside sound text.
SUSPECT_CHARACTERS = [*map(ord, "#锟"), REPLACEMENT]
# A byte that was lost, or the second byte of a GBK character. Small letters are too common after an accented one.
_AFTER_A_MISREAD_BYTE = [*range(ord("?"), ord("a")), *b"{|}~"]
# Windows reads these codes as private-use characters, where GB18030 has given them a meaning.
_WINDOWS_CODES = {0xE76C: 0xA2E3, 0xE7C8: 0xA8BF, **{0xE7E7 + place: 0xA989 + place for place in range(13)}}


def misreading_tables() -> dict[str, NDArray[np.integer]]:
    latin, gbk, codes = np.zeros(BMP, np.uint8), np.zeros(BMP, np.uint16), np.arange(BMP)
    latin[0x80:0x100] = latin[decode_each("cp1252", codes[0x80:0x100])] = codes[0x80:0x100]
    pairs = codes[(codes >= 0x8100) & (codes & 0xFF >= 0x40)]
    gbk[decoding_table("gbk")[pairs]] = gbk[decode_each("gb18030", pairs >> 8, pairs & 0xFF)] = pairs
    gbk[list(_WINDOWS_CODES)] = list(_WINDOWS_CODES.values())
    for table in (latin, gbk):
        table[[REPLACEMENT, LEAD_BYTE, NO_CHARACTER]] = 0
    return {"latin": latin, "gbk": gbk, "moves": _moves(latin, gbk)}


def _moves(latin: NDArray[np.uint8], gbk: NDArray[np.uint16]) -> NDArray[np.uint32]:
    """For each character, the next `Suspicion` after each one."""
    after_byte = np.full((len(Suspicion), 256), Suspicion.SOUND, np.uint32)
    for state in (Suspicion.WHOLE, Suspicion.ASCII):
        after_byte[state, :0x80] = state
        after_byte[state, 0xC2:0xF5] = np.repeat([1, 2, 3], [30, 16, 5])
    for due in (Suspicion.ONE_DUE, Suspicion.TWO_DUE, Suspicion.THREE_DUE):
        after_byte[due, 0x80:0xC0], after_byte[due, ord("?")] = due - 1, Suspicion.SUSPECT
    after_byte[Suspicion.SUSPECT] = Suspicion.SUSPECT

    moves = np.zeros(BMP, np.uint32)
    for state in Suspicion:
        after = after_byte[after_byte[state][:, None], np.arange(256)].ravel()[gbk]
        after[gbk == 0] = Suspicion.SUSPECT if state == Suspicion.SUSPECT else Suspicion.SOUND
        after[:0x80] = after_byte[state, :0x80]
        if Suspicion.ONE_DUE <= state <= Suspicion.SUSPECT or state == Suspicion.AFTER_LATIN:
            after[latin != 0] = Suspicion.SUSPECT
        else:
            after[latin != 0] = Suspicion.AFTER_LATIN
        if state == Suspicion.AFTER_LATIN:
            after[_AFTER_A_MISREAD_BYTE] = Suspicion.SUSPECT
        after[SUSPECT_CHARACTERS] = Suspicion.SUSPECT
        moves |= after << np.uint32(STATE_BITS * state)
    return moves
