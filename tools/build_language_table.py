"""Build udfs/language_table.npz from openly licensed word lists; see udfs/NOTICE.

pip install -r requirements/tools.in && python -m tools.build_language_table
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from importlib import resources
from itertools import pairwise
from math import log2
from pathlib import Path

import numpy as np
import regex
import wordfreq
from babel import localedata
from numpy.typing import NDArray
from opencc import OpenCC

from tools import repertoire
from udfs.kernel import plausibility
from udfs.kernel.plausibility import Kind
from udfs.kernel.weights import BIT
from udfs.language_model import TABLE_FILE, UNKNOWN_PAIR, Language, script_of

Words = Mapping[str, float]
Pair = tuple[str, str]
Counts = tuple[Counter[str], Counter[Pair]]

# Log values are names and labels, not running text, so common words count for less than their frequency.
DAMPING = 0.6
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
}
# The share of an alphabet's words that come from CLDR, which has the many languages that wordfreq lacks.
CLDR_SHARE = 0.3
CLDR_NAMES = ("territories", "languages", "scripts", "currency_names", "unit_display_names", "date_fields", "months")
# Each kind of Chinese borrows a little from the other. In Unicode any language may come.
MIXTURES = {
    Language.SIMPLIFIED_CHINESE: {Language.SIMPLIFIED_CHINESE: 0.97, Language.TRADITIONAL_CHINESE: 0.03},
    Language.TRADITIONAL_CHINESE: {Language.TRADITIONAL_CHINESE: 0.98, Language.SIMPLIFIED_CHINESE: 0.02},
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
MOST_PAIRS = 200_000


def blend(parts: Iterable[tuple[Words, float]]) -> Counter[str]:
    """Damp each word list, scale it to its weight, and add them up."""
    blended: Counter[str] = Counter()
    for words, weight in parts:
        scale = weight / sum(frequency**DAMPING for frequency in words.values())
        blended.update({word: frequency**DAMPING * scale for word, frequency in words.items()})
    return blended


def alphabetic_words(language: str) -> Words:
    """wordfreq folds ς to σ and ß to ss, so put them back where they are likely."""
    words = {re.sub("σ$", "ς", word): share for word, share in wordfreq.get_frequency_dict(language, "small").items()}
    if language == "de":
        sharp = re.compile("([aouöü]|ei|ie)ss")
        words |= {sharp.sub(r"\1ß", word): share / 4 for word, share in words.items() if sharp.search(word)}
    return words


def cldr_words() -> Counter[str]:
    """The words in the names of places, languages, units and dates, with the number of locales that use each."""
    words: Counter[str] = Counter()
    for locale in sorted(localedata.locale_identifiers()):
        data = localedata.load(locale, merge_inherited=False)
        text = " ".join(string for section in CLDR_NAMES for string in strings_in(data.get(section)))
        words.update(sorted(set(regex.findall(r"[\p{L}\p{M}]{2,}", text.replace("İ", "i").lower()))))
    return words


def strings_in(data: object) -> list[str]:
    if isinstance(data, dict):
        return [string for value in data.values() for string in strings_in(value)]
    return [data] if isinstance(data, str) else []


def cjk_words() -> dict[Language, Counter[str]]:
    lines = resources.files("wordfreq").joinpath("data/jieba_zh_orig.txt").read_text("utf-8").splitlines()
    dictionary = {word: float(count) for word, count, _ in map(str.split, lines)}  # Rich in names and places.
    simplified = blend([(wordfreq.get_frequency_dict("zh", "large"), 0.6), (dictionary, 0.4)])
    traditional: Counter[str] = Counter()
    converted = OpenCC("s2tw").convert("\n".join(simplified)).split("\n")
    for word, weight in zip(converted, simplified.values(), strict=True):
        traditional[word] += weight
    return {
        Language.SIMPLIFIED_CHINESE: simplified,
        Language.TRADITIONAL_CHINESE: traditional,
        Language.JAPANESE: blend([(wordfreq.get_frequency_dict("ja", "large"), 1)]),
        Language.KOREAN: blend([(wordfreq.get_frequency_dict("ko", "small"), 1)]),
    }


def count(words: Words, script: Kind, kinds: NDArray[np.uint8]) -> Counts:
    """The share of each character and each pair of a script. In an alphabet, a space marks a word's ends."""
    own = {chr(code) for code, kind in enumerate(kinds) if script_of(Kind(kind)) == script}
    singles: Counter[str] = Counter()
    pairs: Counter[Pair] = Counter()
    for word, weight in words.items():
        if own.issuperset(word):
            spelling = word if script == Kind.CJK else f" {word} "
            for character in word if script == Kind.CJK else spelling[1:]:
                singles[character] += weight
            for pair in pairwise(spelling):
                pairs[pair] += weight
    total = singles.total()
    return Counter({key: n / total for key, n in singles.items()}), Counter(
        {key: n / total for key, n in pairs.items()}
    )


def mix(main: Counts, extra: Counts, share: float) -> Counts:
    singles, pairs = (
        Counter({key: (1 - share) * first[key] + share * second[key] for key in sorted({*first, *second})})
        for first, second in zip(main, extra, strict=True)
    )
    return singles, pairs


def shares(singles: Counter[str]) -> NDArray[np.float64]:
    table = np.zeros(0x10000)
    for character, share in singles.items():
        table[ord(character)] = share * (character != " ")
    return table / table.sum()


def bonuses(singles: Counter[str], pairs: Counter[Pair], script: Kind) -> dict[Pair, tuple[float, float]]:
    """For each pair, its worth and how many bits likelier its second character is than in an unknown pair."""
    unknown = 2 ** -UNKNOWN_PAIR[script]
    known = 0.8 if script == Kind.CJK else 1 - unknown  # Chinese words are short, so most pairs span two of them.
    result = {}
    for (first, second), share in pairs.items():
        bonus = log2(1 + known * share / singles[first] / (unknown * singles[second]))
        result[first, second] = (share * bonus + (script != Kind.CJK), bonus)
    return result


def pair_table(every_bonus: list[dict[Pair, tuple[float, float]]]) -> NDArray[np.uint16]:
    """Where two pairs want one slot, the one worth more keeps it."""
    ranked = sorted(((*scores, pair) for found in every_bonus for pair, scores in found.items()), reverse=True)
    table = np.zeros(1 << plausibility.PAIR_SLOT_BITS, np.uint16)
    for _, bonus, (first, second) in ranked[:MOST_PAIRS]:
        slot, check = plausibility.pair_slot(ord(first), ord(second))
        units = min(round(bonus * BIT / plausibility.PAIR_BONUS_UNIT), (1 << plausibility.PAIR_BONUS_BITS) - 1)
        if units and not table[slot]:
            table[slot] = check << plausibility.PAIR_BONUS_BITS | units
    return table


def build() -> dict[str, NDArray[np.generic]]:
    kinds, folds = repertoire.kinds(), repertoire.folds()
    cldr = blend([(cldr_words(), 1)])
    every_bonus, letters, cjk = [], np.zeros(0x10000), {}
    for script, languages in ALPHABETS.items():
        words = blend((alphabetic_words(language), weight) for language, weight in languages.items())
        singles, pairs = mix(count(words, script, kinds), count(cldr, script, kinds), CLDR_SHARE if words else 1)
        letters += shares(singles)[folds]
        every_bonus.append(bonuses(singles, pairs, script))
    letters[ord("İ")] = letters[ord("ı")]  # It folds to i, but only Turkic languages have it.
    for language, words in cjk_words().items():
        singles, pairs = count(words, Kind.CJK, kinds)
        cjk[language] = shares(singles)
        every_bonus.append(bonuses(singles, pairs, Kind.CJK))

    foreignness = (kinds >= Kind.LATIN) * np.where(np.arange(0x10000) < 0x80, ASCII_IN_CJK, FOREIGN_TO_CJK)
    costs = np.zeros((len(Language), 0x10000), np.uint8)
    for language, mixture in MIXTURES.items():
        seen = letters + sum(cjk[part] * weight for part, weight in mixture.items())
        bits = -np.log2(seen + 2.0 ** -repertoire.ceilings(language))
        costs[language] = np.round(BIT * (bits.clip(0) + foreignness * (language != Language.ANY)))
    return {"kinds": kinds, "folds": folds, "costs": costs, "pairs": pair_table(every_bonus)}


if __name__ == "__main__":
    path = Path(__file__).parents[1] / "udfs" / TABLE_FILE
    np.savez_compressed(path, **build())
    print(f"{path}: {path.stat().st_size:,} bytes")
