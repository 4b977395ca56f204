"""Build udfs/language_table.npz from openly licensed word lists; see udfs/NOTICE.

pip install -r requirements/tools.in && python -m tools.build_language_table
"""

from collections import Counter
from collections.abc import Iterator
from math import log2
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from decant.udfs.charsets import Language
from decant.udfs.kernel import plausibility
from decant.udfs.kernel.tables import BMP, CLASS_COUNT, PAIR_SLOT_BITS, Kind
from decant.udfs.kernel.weights import BIT
from decant.udfs.language_model import TABLE_FILE, UNKNOWN_PAIR, UNKNOWN_TRIPLE, script_of
from tools import repertoire
from tools.character_classes import BOUNDARY, find_classes
from tools.word_lists import Words, alphabetic_words, blend, cjk_words, cldr_words


class Bonus(NamedTuple):
    worth: float
    bits: float
    run: str  # Two or three characters.


# The weight of each language within its alphabet.
ALPHABETS = {
    Kind.LATIN: {
        **dict.fromkeys(["ca", "cs", "da", "fi", "hu", "is", "it", "lt", "lv", "nb", "nl", "ro", "sh", "sk", "sl"], 1),
        **dict.fromkeys(["pl", "sv", "tr", "vi"], 2),
        **dict.fromkeys(["de", "en", "es", "fr", "pt"], 4),
    },
    Kind.CYRILLIC: {"ru": 5, "uk": 2, "bg": 1, "mk": 1},
    Kind.GREEK: {"el": 1},
    Kind.ARMENIAN: {},
    Kind.HEBREW: {"he": 1},
    Kind.ARABIC: {"ar": 3, "fa": 2, "ur": 1},
    Kind.THAI: {"th": 1},
}
# The share of an alphabet's words that come from CLDR, which has the many languages that wordfreq lacks.
CLDR_SHARE = 0.3
# Each kind of Chinese borrows a little from the other. In Unicode any language may come.
MIXTURES = {
    Language.SIMPLIFIED_CHINESE: {Language.SIMPLIFIED_CHINESE: 0.97, Language.TRADITIONAL_CHINESE: 0.03},
    Language.TRADITIONAL_CHINESE: {Language.TRADITIONAL_CHINESE: 0.98, Language.SIMPLIFIED_CHINESE: 0.02},
    Language.CHINESE_NAMES: {
        Language.CHINESE_NAMES: 0.7,
        Language.SIMPLIFIED_CHINESE: 0.2,
        Language.TRADITIONAL_CHINESE: 0.1,
    },
    Language.JAPANESE: {Language.JAPANESE: 1},
    Language.KOREAN: {Language.KOREAN: 1},
    Language.ANY: {
        Language.SIMPLIFIED_CHINESE: 0.45,
        Language.TRADITIONAL_CHINESE: 0.2,
        Language.JAPANESE: 0.15,
        Language.KOREAN: 0.2,
    },
}
# In bits: Russian in GBK is rare, and the same bytes are common characters in Big5.
FOREIGN_TO_CJK = 7
# A sentence in Latin letters with one Chinese character in it is more likely Latin-1 than Chinese.
ASCII_IN_CJK = 0.25
LISTED_PAIR_BONUS = 7
CHINESE_AND_JAPANESE = {
    Language.SIMPLIFIED_CHINESE: 0.4,
    Language.CHINESE_NAMES: 0.15,
    Language.TRADITIONAL_CHINESE: 0.3,
    Language.JAPANESE: 0.15,
}
# Characters that are grouped together: the weight of each language, the number of classes, and the share of unknown
# pairs that follow their classes. Chinese has no spaces, so more of its pairs span two words.
CLASSES = [(CHINESE_AND_JAPANESE, 160, 0.7), ({Language.KOREAN: 1}, 90, 0.9)]
SILENT_CLASS, EDGE_CLASS, SPACE_CLASS, LETTER_CLASS = range(4)
# In bits: unlike Chinese, Korean has spaces between its words, and also between a Latin word and its own.
KOREAN_SPACE_BONUS = 2
KOREAN_LETTER_PENALTY = 4
CHINESE_LETTER_BONUS = 1  # A brand often comes straight before a Chinese word, as in "usb转换器".


def count(words: Words, script: Kind, kinds: NDArray[np.uint8]) -> Counter[str]:
    """The share of each run of up to three characters of a script. Spaces mark a word's ends."""
    own = {chr(code) for code, kind in enumerate(kinds) if script_of(Kind(kind)) == script}
    runs: Counter[str] = Counter()
    for word, weight in words.items():
        if word and own.issuperset(word):
            spelling = f" {word} "
            for size in (1, 2) if script == Kind.CJK else (1, 2, 3):
                for start in range(size == 1, len(spelling) - size + 1):
                    runs[spelling[start : start + size]] += weight
    total = sum(weight for run, weight in runs.items() if len(run) == 1)
    return Counter({run: weight / total for run, weight in runs.items()})


def scaled(runs: Counter[str], factor: float) -> Counter[str]:
    return Counter({run: share * factor for run, share in runs.items()})


def shares(runs: Counter[str]) -> NDArray[np.float64]:
    table = np.zeros(BMP)
    for run, share in runs.items():
        if len(run) == 1 and run != " ":
            table[ord(run)] = share
    return table / table.sum()


def class_tables(runs: dict[Language, Counter[str]], kinds: NDArray[np.uint8]) -> dict[str, NDArray[np.generic]]:
    """The classes of each character, and the bonus for each class after each other."""
    classes, bits, offset = np.zeros((2, BMP), np.uint8), np.zeros((CLASS_COUNT, CLASS_COUNT)), LETTER_CLASS
    for mixture, size, following in CLASSES:
        mixed = sum((scaled(runs[language], weight) for language, weight in mixture.items()), Counter[str]())
        *sides, affinity = find_classes(Counter({run: n for run, n in mixed.items() if len(run) == 2}), size)
        own = offset + np.arange(1, size)
        places = np.append(EDGE_CLASS, own)
        for table, side in zip(classes, sides, strict=True):
            table[list(side)] = places[list(side.values())]
        # Inside a value, a character that ends a word may be followed by any that starts one.
        affinity[1:, 1:] += np.outer(affinity[1:, 0], affinity[0, 1:]) * mixed[" "]
        affinity[0, 0] = 1
        bits[np.ix_(places, places)] = np.log2(following * affinity + 1 - following)
        bits[SPACE_CLASS, own], bits[own, SPACE_CLASS] = bits[EDGE_CLASS, own], bits[own, EDGE_CLASS]
        if Language.KOREAN in mixture:
            bits[own, SPACE_CLASS] += KOREAN_SPACE_BONUS
            bits[LETTER_CLASS, own] = bits[own, LETTER_CLASS] = -KOREAN_LETTER_PENALTY
        else:
            bits[LETTER_CLASS, own] = CHINESE_LETTER_BONUS
        offset = own[-1]
    classes[:, kinds == Kind.EDGE], classes[:, BOUNDARY] = EDGE_CLASS, SPACE_CLASS
    classes[:, ord("a") : ord("z") + 1] = LETTER_CLASS
    return {"classes": classes, "affinities": np.round(BIT * bits).astype(np.int8)}


def cjk_bonuses(runs: Counter[str], tables: dict[str, NDArray[np.generic]]) -> Iterator[Bonus]:
    """How many bits likelier the second character of each pair is than it would be in an unknown pair."""
    (firsts, seconds), affinities = tables["classes"].tolist(), (2 ** (tables["affinities"] / BIT)).tolist()
    for run, share in runs.items():
        if len(run) == 2 and " " not in run:
            unknown = 2 ** -UNKNOWN_PAIR[Kind.CJK] * affinities[firsts[ord(run[0])]][seconds[ord(run[1])]]
            bits = log2(1 + 0.8 * share / runs[run[0]] / (unknown * runs[run[1]] / (1 - runs[" "])))
            yield Bonus(share * bits, bits, run)


def letter_bonuses(runs: Counter[str], script: Kind) -> Iterator[Bonus]:
    """The same for letters, after one letter and after two. Three ASCII letters are the same in every reading."""
    unknown, unknown_triple = 2 ** -UNKNOWN_PAIR[script], 2**-UNKNOWN_TRIPLE

    def after_one(pair: str) -> float:
        return (1 - unknown) * runs[pair] / runs[pair[0]] + unknown * runs[pair[1]]

    for run, share in runs.items():
        if len(run) == 2:
            yield Bonus(1, log2(after_one(run) / (unknown * runs[run[1]])), run)
        elif len(run) == 3 and not run.isascii():
            bits = log2(1 + (1 - unknown_triple) * share / runs[run[:2]] / (unknown_triple * after_one(run[1:])))
            yield Bonus(share * bits * (10 if script == Kind.LATIN else 1), bits, run)


def pair_table(every_bonus: list[Bonus]) -> NDArray[np.uint16]:
    """Where runs compete for a slot, those worth more stay. A run of several languages has the bonus worth most."""
    best: dict[str, Bonus] = {}
    for bonus in sorted(every_bonus):
        best[bonus.run] = bonus
    table = np.zeros(1 << PAIR_SLOT_BITS, np.uint16)
    for _, bits, run in sorted(best.values(), reverse=True):
        slot, check = plausibility.run_slot(*map(ord, run.rjust(3, "\0")))
        units = min(round(bits * BIT / plausibility.PAIR_BONUS_UNIT), (1 << plausibility.PAIR_BONUS_BITS) - 1)
        slot ^= bool(table[slot])
        if units and not table[slot]:
            table[slot] = check << plausibility.PAIR_BONUS_BITS | units
    return table


def build() -> dict[str, NDArray[np.generic]]:
    kinds, folds = repertoire.kinds(), repertoire.folds()
    cldr = blend([(cldr_words(), 1)])
    every_bonus = [Bonus(2, LISTED_PAIR_BONUS, "".join(pair)) for pair in repertoire.listed_pairs()]
    letters = np.zeros(BMP)
    for script, languages in ALPHABETS.items():
        words = blend((alphabetic_words(language), weight) for language, weight in languages.items())
        cldr_share = CLDR_SHARE if words else 1
        runs = scaled(count(words, script, kinds), 1 - cldr_share) + scaled(count(cldr, script, kinds), cldr_share)
        letters += shares(runs)[folds]
        every_bonus += letter_bonuses(runs, script)
    letters[ord("İ")] = letters[ord("ı")]  # It folds to i, but only Turkic languages have it.
    cjk = {language: count(words, Kind.CJK, kinds) for language, words in cjk_words().items()}
    tables = class_tables(cjk, kinds)
    for runs in cjk.values():
        every_bonus += cjk_bonuses(runs, tables)

    foreignness = (kinds >= Kind.LATIN) * np.where(np.arange(BMP) < 0x80, ASCII_IN_CJK, FOREIGN_TO_CJK)
    costs = np.zeros((len(Language), BMP), np.uint8)
    for language, mixture in MIXTURES.items():
        seen = letters + sum(shares(cjk[part]) * weight for part, weight in mixture.items())
        bits = -np.log2(seen + 2.0 ** -repertoire.ceilings(language))
        costs[language] = np.round(BIT * (bits.clip(0) + foreignness * (language != Language.ANY)))
    pairs, ornaments = pair_table(every_bonus), repertoire.ornaments()
    return tables | {"kinds": kinds, "folds": folds, "costs": costs, "pairs": pairs, "ornaments": ornaments}


if __name__ == "__main__":
    path = Path(__file__).parents[1] / "udfs" / TABLE_FILE
    np.savez_compressed(path, **build())
    print(f"{path}: {path.stat().st_size:,} bytes")
