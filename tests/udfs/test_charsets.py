"""The kernel's charsets against Python's codecs and the web's standards."""

import json
import unicodedata
from itertools import product
from pathlib import Path
from urllib.parse import quote

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from decant import Options, decode, decode_array
from decant.udfs.arrays import decode_column
from decant.udfs.charsets import CHARSETS, CODECS, NAMES, Form
from decant.udfs.kernel.outcomes import CHARSET_BITS

VECTORS = Path(__file__).parents[3] / "shared" / "vectors"
needs_vectors = pytest.mark.skipif(not VECTORS.is_dir(), reason="WHATWG's indexes are not part of the project")
FOUR_BYTE = {name for name, charset in CHARSETS.items() if charset.form == Form.GB18030}
UTF8_BOUNDARIES = b"a\x80\x8f\x90\x9f\xa0\xbe\xc0\xc2\xdf\xe0\xe4\xed\xf0\xf4\xf5"
PAIRS = [bytes([lead, trail]) for lead in range(0x80, 0x100) for trail in range(0x30, 0x100)]


def legal(text: str, *, private_use: bool = False) -> str | None:
    for character in text:
        code, category = ord(character), unicodedata.category(character)
        is_noncharacter = 0xFDD0 <= code < 0xFDF0 or code & 0xFFFE == 0xFFFE
        if category == "Cc" or (category == "Co" and not private_use) or code == 0xFFFD or is_noncharacter:
            return None
    return text


def by_python(data: bytes, codec: str) -> str | None:
    try:
        return legal(data.decode(codec), private_use=codec.startswith("utf"))
    except UnicodeDecodeError:
        return None


def by_kernel(codes: list[bytes], charset: str) -> list[str | None]:
    values = pa.array(["%" + code.hex("%") for code in codes])
    return list(decode_array(values, charsets=[charset], tie_break="order").field("text").to_pylist())


def test_an_outcome_has_room_for_every_charset() -> None:
    assert len(NAMES) - 1 <= CHARSET_BITS


@pytest.mark.parametrize("charset", sorted({name for name in CODECS if "16" not in name} - FOUR_BYTE))
def test_every_code_agrees_with_python(charset: str) -> None:
    codes = [bytes([byte]) for byte in range(0x80, 0x100)] + PAIRS * (
        CHARSETS[charset].is_multibyte or charset == "utf-8"
    )
    assert by_kernel(codes, charset) == [by_python(code, CODECS[charset]) for code in codes]


@pytest.mark.parametrize("charset", sorted(FOUR_BYTE))
def test_whatever_pythons_gbk_accepts_reads_the_same(charset: str) -> None:
    expected = {code: text for code in PAIRS if (text := by_python(code, "gbk"))}
    assert by_kernel(list(expected), charset) == list(expected.values())


@pytest.mark.parametrize("charset", ["utf-8", "gb18030", "utf-16", "utf-16le", "utf-16be"])
def test_characters_from_every_plane_come_back(charset: str) -> None:
    codes = [*range(0x80, 0xD800, 7), *range(0xE000, 0xE700, 7), *range(0xF900, 0x110000, 97), 0x10FFFF]
    texts = [f"中{chr(code)}" for code in codes]
    expected = [legal(text, private_use=charset != "gb18030") for text in texts]
    assert by_kernel([text.encode(charset) for text in texts], charset) == expected


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(UTF8_BOUNDARIES), min_size=1).map(bytes))
def test_utf8_is_as_strict_as_pythons(data: bytes) -> None:
    expected = by_python(b"\xc3\xa9" + data, "utf-8")
    assert decode(quote(b"\xc3\xa9" + data), charsets=["utf-8"], tie_break="order").text == expected


def test_only_valid_utf8_is_skimmed_as_plain() -> None:
    values = [b"abc" + bytes(code) + b"z" for code in product(UTF8_BOUNDARIES, repeat=4)]
    column = decode_column(pa.array(values), Options(charsets=["utf-8"], tie_break="order"), is_text=True)
    assert column.refused.tolist() == [value.decode(errors="ignore").encode() != value for value in values]


@pytest.mark.parametrize("charset", CODECS)
@settings(derandomize=True, database=None, deadline=None, max_examples=10)
@given(data=st.data())
def test_any_text_in_a_charset_reads_as_in_python(charset: str, data: st.DataObject) -> None:
    codec = CODECS[charset]
    seen = data.draw(st.binary(min_size=4, max_size=30)).decode(codec, "ignore")
    # Python's euc_jp also has three-byte codes, and its euc_kr eight-byte ones.
    text = "".join(c for c in seen if legal(c) and c not in "%\\\ufeff" and len(c.encode(codec)) in (1, 2, 4))
    assert by_kernel([f"a{text}".encode(codec)], charset) == [f"a{text}"]


@pytest.mark.parametrize(
    ("text", "charset"),
    [
        ("臺灣大學", "big5"),
        ("こんにちは", "shift_jis"),
        ("東京の天気", "euc-jp"),
        ("안녕하세요", "euc-kr"),
        ("Größe", "windows-1252"),
        ("Привет", "windows-1251"),
        ("Příliš žluťoučký", "windows-1250"),
        ("Καλημέρα κόσμε", "windows-1253"),
        ("مرحبا بالعالم", "windows-1256"),
    ],
)
def test_an_unlisted_charset_is_named_and_decodes_once_listed(text: str, charset: str) -> None:
    value = quote(text, encoding=CODECS[charset])
    assert decode_column(pa.array([value]), Options()).counts()[f"likely:{charset}"] == 1
    assert decode(value, charsets=["utf-8", "gbk", charset]) == (text, charset, None)


def read_index(name: str) -> dict[int, int]:
    lines = (VECTORS / name).read_text(encoding="utf-8").split("\n")
    rows = [line.split("\t") for line in lines if line.strip() and not line.startswith("#")]
    return {int(row[0]): int(row[1], 16) for row in rows}


@needs_vectors
def test_two_byte_gbk_agrees_with_whatwg() -> None:
    index = read_index("whatwg-index-gb18030.txt")
    places = [divmod(pointer, 190) for pointer in index]
    codes = [bytes([0x81 + row, column + (0x40 if column < 0x3F else 0x41)]) for row, column in places]
    assert len(codes) == 126 * 190
    assert by_kernel(codes, "gbk") == [legal(chr(code)) for code in index.values()]


@needs_vectors
def test_four_byte_gbk_agrees_with_whatwg() -> None:
    ranges, codes, expected, code = read_index("whatwg-index-gb18030-ranges.txt"), [], [], 0
    for pointer in range(39420):
        code = ranges.get(pointer, code + 1)
        first, second, third, fourth = pointer // 12600, pointer // 1260 % 10, pointer // 10 % 126, pointer % 10
        codes.append(b"\xd6\xd0" + bytes([0x81 + first, 0x30 + second, 0x81 + third, 0x30 + fourth]))
        expected.append(legal("中" + chr(0xE7C7 if pointer == 7457 else code)))
    assert by_kernel(codes, "gbk") == expected


@needs_vectors
@pytest.mark.parametrize("charset", sorted(FOUR_BYTE))
def test_gbk_passes_the_web_platform_tests(charset: str) -> None:
    cases = json.loads((VECTORS / f"wpt-{charset}-decoder.json").read_text(encoding="utf-8"))
    assert by_kernel([bytes.fromhex(case["hex"]) for case in cases], charset) == [legal(c["output"]) for c in cases]
