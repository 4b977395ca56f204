"""What the kernel reads and never writes: `Tables`, which all calls share, and `Rules`, made from the options."""

from collections.abc import Sequence
from ctypes import Structure, c_int8, c_int32, c_uint8, c_uint16, c_uint32
from enum import IntEnum
from typing import Annotated

from decant.udfs.charsets import CHARSETS, NAMES, Language
from decant.udfs.options import PARAMETER_BYTES, Switches
from decant.udfs.records import record

BMP = 0x10000  # The number of characters up to U+FFFF, and of two-byte codes.
FOUR_BYTE_BMP_COUNT = 39420  # GB18030's four-byte codes for characters up to U+FFFF.
PAIR_SLOT_BITS = 21
CLASS_COUNT = 256
MAX_CANDIDATES = 3 * len(CHARSETS)


class Kind(IntEnum):
    """The classes of character that the language model tells apart."""

    EDGE = 0  # The start or the end of a value. NUL stands for it.
    SPACE = 1
    DIGIT = 2
    PUNCTUATION = 3
    PERCENT = 4
    SYMBOL = 5
    CJK_PUNCTUATION = 6
    ACCENT = 7
    CJK = 8
    LATIN = 9
    LATIN_CAPITAL = 10
    GREEK = 11
    GREEK_CAPITAL = 12
    CYRILLIC = 13
    CYRILLIC_CAPITAL = 14
    ARMENIAN = 15
    ARMENIAN_CAPITAL = 16
    HEBREW = 17
    ARABIC = 18
    THAI = 19
    RARE_LETTER = 20  # Syriac, Thaana, Yi and the like, which GBK often spells by accident.
    OTHER_LETTER = 21


KIND_COUNT = len(Kind)


class Role(IntEnum):
    LISTED = 0
    JAVASCRIPT = 1  # Beside %uXXXX, a %XX is a Latin-1 character.
    DECOY = 2  # A charset that is not listed. It can refuse a value but never decode one.
    NOISE = 3  # The bytes are not text at all.


@record
class Model(Structure):
    """The arrays of `decant.udfs.language_model.LanguageModel`, flattened."""

    kinds: Annotated[Sequence[int], c_uint8 * BMP]
    folds: Annotated[Sequence[int], c_uint16 * BMP]
    costs: Annotated[Sequence[int], c_uint8 * (len(Language) * BMP)]
    pairs: Annotated[Sequence[int], c_uint16 * (1 << PAIR_SLOT_BITS)]
    classes: Annotated[Sequence[int], c_uint8 * (2 * BMP)]
    affinities: Annotated[Sequence[int], c_int8 * CLASS_COUNT**2]
    ornaments: Annotated[Sequence[int], c_uint8 * BMP]
    unknown_triples: Annotated[Sequence[int], c_uint8 * KIND_COUNT]
    moves: Annotated[Sequence[int], c_uint8 * KIND_COUNT**2]
    scripts: Annotated[Sequence[int], c_uint8 * KIND_COUNT]
    script_costs: Annotated[Sequence[int], c_uint8 * KIND_COUNT]


@record
class CodeTable(Structure):
    """See `decant.udfs.charset_tables.decoding_table`."""

    characters: Annotated[Sequence[int], c_uint16 * (BMP + FOUR_BYTE_BMP_COUNT)]


@record
class Misreadings(Structure):
    """For each character: the byte or bytes that give it when they are misread, or zero; and its `Suspicion` moves."""

    latin: Annotated[Sequence[int], c_uint8 * BMP]
    gbk: Annotated[Sequence[int], c_uint16 * BMP]
    moves: Annotated[Sequence[int], c_uint32 * BMP]


@record
class Tables(Structure):
    model: Model
    misreadings: Misreadings
    charsets: Annotated[Sequence[CodeTable], CodeTable * len(NAMES)]  # Each is filled when rules first need it.


@record
class Candidate(Structure):
    """One way to read some bytes: as text in this language, written in this charset."""

    charset: int  # The one to report.
    table: int  # The one to decode with.
    role: int
    form: int
    byte_order: int
    language: int
    prior: int  # The cost before any character is read.
    ceiling: int  # The most that a character costs, not counting DECORATIVE_BYTE.
    invalid_cost: int
    rivals_utf8: bool  # Whether it is worth trying on valid UTF-8.


@record
class Shortcut(Structure):
    """What a value must show to skip the judgement; see `decant.udfs.evidence`."""

    charset: int  # Zero if the shortcut is off.
    needed: int
    evidence: Annotated[Sequence[int], c_int32 * BMP]


@record
class Rules(Structure):
    switches: Switches
    is_text: bool  # False for bytes that have no charset yet.
    reads_escapes: bool  # False to only find the charset of raw bytes.
    file_charset: int  # The one that the other lines of a raw log show, or zero.
    layers: int
    keeps_deeper_layers: bool  # Otherwise a value with more layers is refused.
    parameters: Annotated[Sequence[int], c_uint8 * PARAMETER_BYTES]  # See `Options.parameter_spellings`.
    candidates: Annotated[Sequence[Candidate], Candidate * MAX_CANDIDATES]  # Listed ones, then decoys, then noise.
    candidate_count: int
    as_written: Candidate  # Reads plain text that only looks escaped.
    utf8: Shortcut
    double_byte: Shortcut
    ascii_charset: int  # The charset to report when all escapes are ASCII.
    ascii_is_clear: bool  # False if ASCII bytes might be UTF-16.
    has_target: bool  # False if the target charset can store any text.
    encodable: Annotated[Sequence[int], c_uint8 * BMP]
