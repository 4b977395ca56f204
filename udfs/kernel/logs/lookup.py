"""Finds the few values that are in a table, such as a person's corrections, among millions that are not."""

from decant.udfs.kernel.buffers import Bytes, Offsets
from decant.udfs.kernel.hooks import inlined
from decant.udfs.kernel.logs.cells import Texts, text_of
from decant.udfs.kernel.logs.keys import ROOT, Keys, slot_of, word_at

SIEVE_BYTES = 1 << 18  # It should stay in the processor's cache.


@inlined
def fingerprint(text: Bytes) -> tuple[int, int]:
    """A byte of the sieve, and bits in it. It takes a few words of the text, so the length does not matter."""
    digest = size = len(text)
    if size >= 8:
        digest += word_at(text, size - 4) * 0x2F0B4C47 ^ word_at(text, size - 8) * 0x1B873593
        digest ^= word_at(text, size >> 1) * 0x3C6EF372 ^ word_at(text, size >> 2) * 0x27D4EB2F
        digest ^= word_at(text, (size - 4) * 3 >> 2) * 0x165667B1
    digest = ((digest ^ digest >> 31) & 0xFFFFFFFF) * 0x45D9F3B >> 24
    return digest >> 6 & SIEVE_BYTES - 1, 1 << (digest & 7) | 1 << (digest >> 3 & 7)


def fill_sieve(keys: Keys, sieve: Bytes) -> None:
    for entry in range(1, len(keys.parents)):
        at, bits = fingerprint(text_of(keys.spellings, entry))
        sieve[at] |= bits


def find_keys(keys: Keys, sieve: Bytes, texts: Texts, rows: Offsets, entries: Offsets) -> None:
    """The entry of each of these rows, or zero. The sieve spares nearly all of them the table's cache misses."""
    for place in range(len(rows)):
        at, bits = fingerprint(text_of(texts, rows[place]))
        entries[place] = sieve[at] & bits == bits
    for place in range(len(rows)):  # Apart, so that the processor can work ahead in the first loop.
        if entries[place]:
            entries[place] = keys.slots[slot_of(keys, ROOT, text_of(texts, rows[place]))]
