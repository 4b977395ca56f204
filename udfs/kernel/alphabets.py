"""Recognizes a list of letters, such as "ÄÖÜß". It is no word of any language, and so would pass for misread GBK."""

from decant.udfs.kernel import weights
from decant.udfs.kernel.buffers import BYTE, Units

# What German, Swedish, Danish, Spanish and Italian add to ASCII, and the keys of a French keyboard. A longer alphabet
# would spell too many words of GBK.
_ALPHABETS = ("äöüß", "åäö", "æøå", "áéíóúñü", "àèéìòù", "éèçàù")
_LEAD, _FIRST = 0xC3, 0xC0  # In UTF-8, every letter of Latin-1 starts with this byte.
# For each letter, a bit for each alphabet that has it.
ALPHABETS_OF = bytes(
    sum(1 << place for place, letters in enumerate(_ALPHABETS) if chr(code).lower() in letters)
    for code in range(_FIRST, 0x100)
)


def cost_as_letters(units: Units) -> int:
    """NEVER, unless the UTF-8 has three or more distinct letters, of one alphabet or in the order of their codes."""
    alphabets, is_in_order, previous = 0xFF, True, -1
    capitals = smalls = letters = at = 0
    while at < len(units):
        if units[at] & BYTE >= 0x80:
            if units[at] & BYTE != _LEAD or at + 1 == len(units):
                return weights.NEVER
            at, letter = at + 1, units[at + 1] & 0x3F
            alphabets, is_in_order = alphabets & ALPHABETS_OF[letter], is_in_order and previous in (-1, letter - 1)
            bit, is_small = 1 << (letter & 0x1F), letter >= 0x20
            if (smalls if is_small else capitals) & bit or not (alphabets or is_in_order):
                return weights.NEVER
            if is_small and capitals and not capitals & bit:  # A list repeats its capitals. ÉñÁú is 神龙.
                return weights.NEVER
            capitals, smalls = capitals | bit * (not is_small), smalls | bit * is_small
            previous, letters = letter, letters + 1
        elif letters and units[at] & BYTE >= 0x40:  # It may be the second byte of a GBK character.
            return weights.NEVER
        at += 1
    cost = weights.LIST_OF_LETTERS + weights.LISTED_LETTER * letters + weights.NOISE_BYTE * (len(units) - 2 * letters)
    return cost if letters > 2 else weights.NEVER
