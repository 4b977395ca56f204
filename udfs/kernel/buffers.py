"""The memory that the kernel writes to. The annotation of a buffer gives the type of its items."""

from typing import Annotated, NamedTuple, TypeAlias

Bytes: TypeAlias = Annotated[memoryview, "uint8"]
Outcomes: TypeAlias = Annotated[memoryview, "uint32"]
Offsets: TypeAlias = Annotated[memoryview, "int64"]
ShortOffsets: TypeAlias = Annotated[memoryview, "int32"]
# A unit is one byte of unescaped input, plus flags that say how it was written.
Units: TypeAlias = Annotated[memoryview, "uint16"]
BYTE = 0xFF
BARE = 0x100  # It was not escaped.
UNICODE = 0x200  # It is part of a character that is already known, so it is UTF-8 whatever the charset.

GROWTH = 3  # One byte gives at most three bytes of UTF-8, as 0x80 gives €.


class Scratch(NamedTuple):
    """Room to unescape one stretch of text."""

    units: Units
    origins: ShortOffsets  # Where in the text each unit starts, and then where the last one ends.
    spare: Units  # For the bytes behind each misreading that is tried.


def has_room(size: int, draft: Bytes, output: Bytes) -> bool:
    """Whether a text of this size fits in the draft, and its next form in the output."""
    return size <= len(draft) and GROWTH * size <= len(output)


def copy(source: Bytes, output: Bytes) -> int:
    """Copy to the start of the output and return the length."""
    output[0 : len(source)] = source
    return len(source)


def as_units(text: Bytes, flags: int, units: Units) -> Units:
    """Take each byte as a unit, ignoring escapes."""
    for at in range(len(text)):
        units[at] = text[at] | flags
    return units[: len(text)]
