"""What the kernel works on: the plan that the options fix, and one thread's buffers."""

from ctypes import Structure
from enum import IntEnum

from decant.udfs.native.language import Buffer, Bytes, Ints, Longs, Shorts, struct


class Form(IntEnum):
    """How a charset turns bytes into characters."""

    UTF8 = 0
    TABLE = 1  # One or two bytes a character.
    GB18030 = 2  # A table, and four-byte codes.
    UTF16 = 3  # Every byte counts, escaped or not, as Python's `quote` writes it.
    UTF16_RUNS = 4  # Bare characters are themselves and each run of escapes stands alone, as Java writes it.


class ByteOrder(IntEnum):
    FROM_BOM = 0
    BIG = 1
    LITTLE = 2


class Role(IntEnum):
    LISTED = 0
    JAVASCRIPT = 1  # Beside %uXXXX, a %XX is a Latin-1 character.
    DECOY = 2  # Not listed: it can refuse a value but never decode one.
    NOISE = 3  # The bytes are no text at all.


class Plus(IntEnum):
    AUTO = 0
    SPACE = 1
    KEEP = 2


@struct
class Candidate(Structure):
    """One account of some bytes: text in this language, written in this charset."""

    charset: int
    role: int
    form: int
    byte_order: int
    table: Shorts  # See `decant.udfs.charset_tables.decoding_table`.
    costs: Bytes  # Of each character, in this language.
    prior: int
    ceiling: int  # The most that a character costs, before DECORATIVE_BYTE for each of its bytes.
    invalid_cost: int
    rivals_utf8: bool  # Whether it is worth trying against valid UTF-8.


class Candidates(Buffer[Candidate]):
    item = Candidate


@struct
class Model(Structure):
    """What all languages share; see `decant.udfs.kernel.plausibility`."""

    kinds: Bytes
    folds: Shorts
    moves: Bytes
    scripts: Bytes
    script_costs: Bytes
    pairs: Shorts


@struct
class Shortcut(Structure):
    """The evidence by which clear cases skip the judgement; see `decant.udfs.evidence`."""

    charset: int  # Zero if there is no such shortcut.
    table: Shorts
    evidence: Ints  # For each character of UTF-8, or each code of a double-byte charset.
    needed: int


@struct
class Plan(Structure):
    """The options and the tables that they call for."""

    candidates: Candidates  # The listed ones in order, then the decoys, then noise.
    as_written: Candidate  # For text in which the escapes are only a coincidence.
    model: Model
    utf8: Shortcut
    double_byte: Shortcut
    traits: Ints  # See `decant.udfs.kernel.syntax.trait_table`.
    hex_values: Ints
    encodable: Bytes  # What target_charset can store. Empty if it can store anything.
    ascii_charset: int  # Reported when the escapes are all ASCII.
    utf8_charset: int
    ascii_is_clear: bool  # False if UTF-16 might be meant.
    by_order: bool
    plus: int
    replaces: bool
    max_bytes: int


@struct
class Reading(Structure):
    """What the last candidate to be read made of the units."""

    cost: int
    fault: int  # A Reason, or zero if the charset fits.
    digest: int  # Equal for equal texts.
    script: int  # Of the last letter beyond ASCII.
    letters: int
    foreign_letters: int  # Letters beyond ASCII.


@struct
class Work(Structure):
    """A batch, and the state of the value being decoded."""

    plan: Plan
    reads_escapes: bool  # False to find only the charset of raw bytes.
    is_text: bool
    input: Bytes
    input_offsets: Longs
    outcomes: Shorts
    rows: int
    row: int  # Where to start, and where the kernel stopped.
    copied: int  # The input before this is accounted for in the output.
    output: Bytes
    output_offsets: Longs
    written: int

    marks: Bytes  # Non-zero for each byte, in a window of the input, that a plain value would not hold.
    mark_words: Longs  # The same memory.
    window_start: int
    window_end: int

    text: Bytes  # The current layer. Its size is the longest that the buffers below have room for.
    length: int
    bare_traits: int  # Of all its bytes, taken as bare.
    wanted: int  # The length of the layer that there was no room for.
    escape: int  # The byte that starts an escape in this layer, or zero for raw bytes.
    in_url: bool
    plus: int

    units: Shorts  # The bytes that the layer stands for, with flags; see `decant.udfs.kernel.characters`.
    origins: Ints  # Where in the text each unit is spelt.
    count: int
    traits: int
    oddness: int  # The cost of believing that an encoder wrote the layer.
    byte_order: int  # Of the UTF-16 being read.
    reading: Reading
    winner: int  # A place in the candidates.


@struct
class Wording(Structure):
    """A column of words to fill in, one for each outcome."""

    outcomes: Shorts
    words: Bytes  # End to end, in the order of the outcomes' charset and reason bits.
    word_offsets: Longs
    output: Bytes
    output_offsets: Ints
