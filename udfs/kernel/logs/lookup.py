"""Finds the few values that are in a table, such as a person's corrections, among millions that are not."""

from decant.udfs.kernel.buffers import Bytes, Offsets
from decant.udfs.kernel.hooks import inlined
from decant.udfs.kernel.logs.cells import Texts, text_of
from decant.udfs.kernel.logs.keys import ROOT, Keys, slot_of, word_at

SIEVE_BYTES = 1 << 20


@inlined
def fingerprint(text: Bytes) -> int:
    """A bit of the sieve. It takes a few words of the text, so its time does not depend on the length."""
    digest = len(text)
    if len(text) >= 8:
        for at in (len(text) - 4, len(text) - 8, len(text) >> 1, len(text) >> 2, (len(text) - 4) * 3 >> 2):
            digest = digest * 0x2F0B4C47 + word_at(text, at)
            digest = (digest ^ digest >> 29) & 0xFFFFFFFF
    return digest * 0x45D9F3B >> 24 & 8 * SIEVE_BYTES - 1


def fill_sieve(keys: Keys, sieve: Bytes) -> None:
    for entry in range(1, len(keys.parents)):
        bit = fingerprint(text_of(keys.spellings, entry))
        sieve[bit >> 3] |= 1 << (bit & 7)


def find_keys(keys: Keys, sieve: Bytes, texts: Texts, rows: Offsets, entries: Offsets) -> None:
    """The entry of each of these rows, or zero. The sieve spares nearly all of them the table's cache misses."""
    for place in range(len(rows)):
        text = text_of(texts, rows[place])
        bit = fingerprint(text)
        entries[place] = keys.slots[slot_of(keys, ROOT, text)] if sieve[bit >> 3] >> (bit & 7) & 1 else 0
