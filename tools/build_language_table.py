"""Build udfs/language_table.npz from openly licensed word lists; see udfs/NOTICE.

pip install -r requirements/tools.in && python -m tools.build_language_table
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from importlib import resources
from itertools import pairwise
from math import log2
from pathlib import Path
from typing import NamedTuple

import numpy as np
import regex
import wordfreq
from babel import localedata
from numpy.typing import NDArray
from opencc import OpenCC

from decant.udfs.charsets import Language
from decant.udfs.kernel import plausibility
from decant.udfs.kernel.tables import PAIR_SLOT_BITS, Kind
from decant.udfs.kernel.weights import BIT
from decant.udfs.language_model import TABLE_FILE, UNKNOWN_PAIR, script_of
from tools import repertoire

Words = Mapping[str, float]


class Bonus(NamedTuple):
    worth: float
    bits: float
    first: int
    second: int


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
LISTED_PAIR_BONUS = 7
MOST_BONUSES = 200_000


def blend(parts: Iterable[tuple[Words, float]]) -> Counter[str]:
    """Damp each word list, scale it to its weight, and add them up."""
    blended: Counter[str] = Counter()
    for words, weight in parts:
        scale = weight / sum(frequency**DAMPING for frequency in words.values())
        blended.update({word: frequency**DAMPING * scale for word, frequency in words.items()})
    return blended


def alphabetic_words(language: str) -> Words:
    """wordfreq folds away ς, ß and Romanian's older ş and ţ, so put them back where they are likely."""
    words = {re.sub("σ$", "ς", word): share for word, share in wordfreq.get_frequency_dict(language, "small").items()}
    if language == "de":
        sharp = re.compile("([aouöü]|ei|ie)ss")
        words |= {sharp.sub(r"\1ß", word): share / 4 for word, share in words.items() if sharp.search(word)}
    if language == "ro":
        cedillas = str.maketrans("șț", "şţ")
        words |= {word.translate(cedillas): share / 4 for word, share in words.items() if {*word} & {*"șț"}}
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


def count(words: Words, script: Kind, kinds: NDArray[np.uint8]) -> Counter[str]:
    """The share of each run of one or two characters of a script. In an alphabet, spaces mark a word's ends."""
    own = {chr(code) for code, kind in enumerate(kinds) if script_of(Kind(kind)) == script}
    runs: Counter[str] = Counter()
    for word, weight in words.items():
        if own.issuperset(word):
            spelling = word if script == Kind.CJK else f" {word} "
            for run in [*spelling.removeprefix(" "), *map("".join, pairwise(spelling))]:
                runs[run] += weight
    total = sum(weight for run, weight in runs.items() if len(run) == 1)
    return Counter({run: weight / total for run, weight in runs.items()})


def scaled(runs: Counter[str], factor: float) -> Counter[str]:
    return Counter({run: share * factor for run, share in runs.items()})


def shares(runs: Counter[str]) -> NDArray[np.float64]:
    table = np.zeros(0x10000)
    for run, share in runs.items():
        if len(run) == 1 and run != " ":
            table[ord(run)] = share
    return table / table.sum()


def bonuses(runs: Counter[str], script: Kind) -> Iterator[Bonus]:
    """How many bits likelier the second character of each pair is than it would be in an unknown pair."""
    unknown = 2 ** -UNKNOWN_PAIR[script]
    known = 0.8 if script == Kind.CJK else 1 - unknown  # Chinese words are short, so most pairs span two of them.
    for run, share in runs.items():
        if len(run) == 2:
            bits = log2(1 + known * share / runs[run[0]] / (unknown * runs[run[1]]))
            yield Bonus(share * bits + (script != Kind.CJK), bits, ord(run[0]), ord(run[1]))


def pair_table(every_bonus: list[Bonus]) -> NDArray[np.uint16]:
    """Where two pairs want one slot, the one worth more keeps it."""
    table = np.zeros(1 << PAIR_SLOT_BITS, np.uint16)
    for _, bits, first, second in sorted(every_bonus, reverse=True)[:MOST_BONUSES]:
        slot, check = plausibility.pair_slot(first, second)
        units = min(round(bits * BIT / plausibility.PAIR_BONUS_UNIT), (1 << plausibility.PAIR_BONUS_BITS) - 1)
        if units and not table[slot]:
            table[slot] = check << plausibility.PAIR_BONUS_BITS | units
    return table


def build() -> dict[str, NDArray[np.generic]]:
    kinds, folds = repertoire.kinds(), repertoire.folds()
    cldr = blend([(cldr_words(), 1)])
    every_bonus = [Bonus(1, LISTED_PAIR_BONUS, *map(ord, pair)) for pair in repertoire.listed_pairs()]
    letters, cjk = np.zeros(0x10000), {}
    for script, languages in ALPHABETS.items():
        words = blend((alphabetic_words(language), weight) for language, weight in languages.items())
        cldr_share = CLDR_SHARE if words else 1
        runs = scaled(count(words, script, kinds), 1 - cldr_share) + scaled(count(cldr, script, kinds), cldr_share)
        letters += shares(runs)[folds]
        every_bonus += bonuses(runs, script)
    letters[ord("İ")] = letters[ord("ı")]  # It folds to i, but only Turkic languages have it.
    for language, words in cjk_words().items():
        runs = count(words, Kind.CJK, kinds)
        cjk[language] = shares(runs)
        every_bonus += bonuses(runs, Kind.CJK)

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
