"""What the language table takes from Unicode and the national standards rather than from word lists."""

import string
import unicodedata
from functools import cache
from itertools import product

import numpy as np
import regex
from numpy.typing import NDArray

from decant.udfs.charset_tables import decoding_table
from decant.udfs.charsets import Language
from decant.udfs.kernel.plausibility import EMOJI_STAND_IN
from decant.udfs.kernel.tables import Kind
from decant.udfs.language_model import CAPITALS

_EVERY = "".join(map(chr, range(0x10000)))

# Later patterns override earlier ones. What none matches is a symbol.
_KINDS = {
    Kind.OTHER_LETTER: r"[[\p{L}\p{M}\p{Nd}]--[\p{Script=Common}\p{Script=Inherited}]]",
    Kind.ACCENT: r"[\u0300-\u036F]",
    Kind.LATIN: r"[\p{Latin}&&\p{L}]",
    Kind.GREEK: r"[\p{Greek}&&\p{L}]",
    Kind.CYRILLIC: r"[\p{Cyrillic}&&[\p{L}\p{M}]]",
    Kind.ARMENIAN: r"[\p{Armenian}&&\p{L}]",
    Kind.HEBREW: r"[\p{Hebrew}&&\p{Assigned}]",
    Kind.ARABIC: r"[[\p{Arabic}\u0640-\u065F\u0670]&&[\p{L}\p{M}]]",
    Kind.THAI: r"\p{Thai}",
    Kind.RARE_LETTER: r"[\p{Syriac}\p{Thaana}\p{Nko}\p{Coptic}[[\uA000-\uABFF]&&\p{L}--\p{Latin}]]",
    Kind.CJK_PUNCTUATION: r"[\u3000-\u303F\uFE10-\uFE1F\uFE30-\uFE6F\uFF01-\uFF65·・‧]",
    Kind.CJK: r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Bopomofo}ーｰﾞﾟ]",
    Kind.PUNCTUATION: r"[\x00-\x40\x5B-\x60\x7B-\x7F«»‹›‘’‚“”„…–—]",
    Kind.DIGIT: r"[0-9]",
    Kind.PERCENT: r"%",
    Kind.SPACE: r"[ \t\r\n\xA0]",
    Kind.EDGE: r"\x00",
}

# The most that a character costs, in bits, even if no word list has it. Later patterns override earlier ones.
_CEILINGS = [
    (r"[\p{P}\p{S}\p{N}\p{Z}\p{Cf}]", 12),
    (r"[\p{L}\p{M}\u02B0-\u02FF]", 24),
    (r"[\u0180-\u01FF]", 17),
    (r"[[\u1E00-\u1FFF\u2100-\u214F]&&\p{L}]", 15),
    (r"[ɐɑɒɓɔɖɗɛɜɣɨɩɪɲʃʉʊʋʌʒʔƁƆƊƎƐƒƘƙƴǀǁǂǃǝˈˌː]", 14),  # African alphabets, and pronunciations.
    (r"[[\u0800-\uFFFF]&&[\p{L}\p{M}\p{Nd}]--[\p{Latin}\p{Greek}\p{Cyrillic}\p{Script=Common}]]", 7),
    (r"[\p{Syriac}\p{Thaana}\p{Nko}\p{Coptic}]", 6),
    (r"\p{Thai}", 14),
    (r"[[\p{Yi}\p{Vai}\p{Canadian_Aboriginal}\p{Ethiopic}]&&\p{L}]", 11),  # Syllabaries are large.
    (r"[\u0100-\u017Fǎǐǒǔǖǘǚǜ]", 13),
    (r"[\u05B0-\u05BC\u05C1\u05C2\u05F3\u05F4\u0640\u064B-\u0652]", 9),  # Vowel points, which word lists strip.
    (r"[\u0300-\u036F]", 16),
    (r"[\u0300-\u0303\u0306\u0308-\u030C\u031B\u0323\u0327]", 4),
    (r"[\p{Han}\p{Hangul}]", 23),
    (r"[\p{Hiragana}\p{Katakana}\p{Bopomofo}\u3131-\u3163ーｰﾞﾟ]", 19),
    (r"[\uFF01-\uFF5E\u2160-\u216B\u2460-\u2469]", 8),
    (r"[×÷±²³½µ¥£§©®™º¡¿ª´•‚„→←↑↓★☆♥♡●○■□◆◇▲△※℃√ʻʼ،؛؟।〈〉『』〔〕〜‧\u200B-\u200F\uFE0F]", 7),
    (r"[·°€«»–—…‘’“”\u00A0\u3000《》「」【】！？；～]", 5),
    (r"[，。、：（）・]", 3.5),
    (r"[\x00-\x1F\x7F]", 12),
    (r"[\x21-\x2F\x3A-\x40\x5B-\x60\x7B-\x7E]", 5.5),
    (r"[-.,:_/'()]", 3),
    (r"[0-9]", 3.25),
    (r"[\t\r\n]", 6),
    (r"[ %]", 0),
    (r"\p{Co}", 26),
    (r"\uF8FF", 12),  # Apple's logo.
    (chr(EMOJI_STAND_IN), 6),
]
UNASSIGNED = 40

# What follows a number in Chinese and Japanese, which word lists do not show: "3楼" is not "3¥".
MEASURE_WORDS = (
    "年月日号號时時点點分秒天周岁歲元块塊折个個件只条條张張台套双雙位名人次级級期集章楼樓层層路寸米克斤升度万萬"
)
# Greek letters that stand among Latin ones and digits, as in "5μs" and "kΩ", or as Kabyle is often typed.
BORROWED_LETTERS = "μωε"

# Letters and signs that Chinese nicknames and emoticons use for their shape.
ORNAMENTS = """
    ξζωεδηψφσθπβαγλμΩΔΣ дзжяюёДЯ ǒòóōǎàáěèéǐìíǔùú 丶丿丨灬乄〆々卩彡巛 ㄟㄨㄣㄜㄖㄝ
    ぁぃぅぇぉっゃゅょゎゐゞゝ゛゜のぐじづでべぺへミメァィゥェォャュョッヽヾヅツシノソジ
    ˇˉˊˋ˙¨°´ ℡№§※¤∞∝∮∽≈≡∑∈∩∪⊙⌒〃〓 ╭╮╯╰╱╲╳┌┐└┘┊┈╃╄╅╬ ▁▂▃▄▍▓▼▽◢◣◤◥☉♀♂↖↗↘↙ ︶︵︷︸︿﹀﹎﹏﹌
"""

# A national standard lists its commoner characters first: charset, first and last code, and their ceiling.
_CHINESE = [("gbk", 0xB0A1, 0xF7FE, 22), ("gb2312", 0xB0A1, 0xF7FE, 19.5), ("gb2312", 0xB0A1, 0xD7FE, 17.5)]
_TRADITIONAL = [("big5", 0xC940, 0xF9D5, 22), ("big5", 0xA440, 0xC67E, 18.5)]
_JAPANESE = [("euc-jp", 0xD0A1, 0xF4FE, 21), ("euc-jp", 0xB0A1, 0xCFFE, 18), ("shift_jis", 0xA6, 0xDF, 14)]
_KOREAN = [("euc-kr", 0xB0A1, 0xC8FE, 18)]
_STANDARDS = {
    Language.SIMPLIFIED_CHINESE: _CHINESE,
    Language.TRADITIONAL_CHINESE: _TRADITIONAL,
    Language.CHINESE_NAMES: _CHINESE,
    Language.JAPANESE: _JAPANESE,
    Language.KOREAN: _KOREAN,
    Language.ANY: [(*codes, bits + 1) for *codes, bits in _CHINESE + _TRADITIONAL + _JAPANESE + _KOREAN],
}


def _matching(pattern: str) -> list[int]:
    return [match.start() for match in regex.finditer(pattern, _EVERY, regex.VERSION1)]


@cache
def kinds() -> NDArray[np.uint8]:
    table = np.full(0x10000, Kind.SYMBOL, np.uint8)
    for kind, pattern in _KINDS.items():
        table[_matching(pattern)] = kind
    is_capital = np.array([unicodedata.category(character) == "Lu" for character in _EVERY])
    for capital, small in CAPITALS.items():
        table[(table == small) & is_capital] = capital
    return table


def folds() -> NDArray[np.uint16]:
    """Letters in lower case, 0 for every digit, and a space for everything else."""
    lower = np.array([ord(character.lower()[0]) for character in _EVERY])
    others = np.where(kinds() == Kind.DIGIT, ord("0"), ord(" "))
    return np.where(kinds() >= Kind.CJK, lower, others).astype(np.uint16)


def ornaments() -> NDArray[np.uint8]:
    return np.isin(np.arange(0x10000), [*map(ord, "".join(ORNAMENTS.split()))]).astype(np.uint8)


def listed_pairs() -> list[tuple[str, str]]:
    """Folded characters that go together, although no word list shows it."""
    neighbours = "0" + string.ascii_lowercase
    return [
        *product("0", MEASURE_WORDS),
        *product("0nr", "ªº"),  # As in 1º, Nº and Srª.
        *product("ªº", " "),
        *product(neighbours, BORROWED_LETTERS),
        *product(BORROWED_LETTERS, neighbours),
    ]


def ceilings(language: Language) -> NDArray[np.float64]:
    table = np.full(0x10000, float(UNASSIGNED))
    for pattern, bits in _CEILINGS:
        table[_matching(pattern)] = bits
    for charset, first, last, bits in _STANDARDS[language]:
        characters = decoding_table(charset)[first : last + 1]
        characters = characters[kinds()[characters] == Kind.CJK]
        table[characters] = np.minimum(table[characters], bits)
    return table
