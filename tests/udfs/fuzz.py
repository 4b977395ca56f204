"""Hostile batches for the kernel: `NUMBA_BOUNDSCHECK=1 python -m tests.udfs.fuzz [BATCHES]`."""

import json
import random
import sys
from typing import Any
from urllib.parse import quote

import pyarrow as pa

from decant import Options
from decant.udfs.arrays import decode_column, shapes_of

WORDS = ["轮回石", "图片", "学习", "中華", "价格", "连衣裙", "誠實"]
CODECS = ["utf-8", "gbk", "gb18030", "big5", "utf-16", "utf-16-be"]
_SYNTAX = r"% %% %2 %25 %2525 %2B %20 %00 %01 %80 %FF %E4 %C8 %81%30 %FE%FF %EF%BB%BF"
_UNICODE = "%u %u4E2D %uD83D %uDE00 %u0041 %uFFFD"
_MORE_SYNTAX = r"\ \x \xE4 \xB8\xAD \x22 \x5C \x25 + / // ? & = # http:// a Z 0 25 beef d , é 😀"
_STRUCTURE = r"""q= ?q= &q= ; a.cn/ HTTP/1.1 ' ( ) < > %3D %26 %25D6%25D0 %2525E4 %25u4E2D %25uD83D"""
_JSON = r"""{ } [ ] " : {"a":" ["  "] "} "," \" \\ \u \ud83d \u4e2d \u0000 \u0025 -1.5e3 null"""
_MOJIBAKE = r"ÖÐÎÄ Ã© æ–‡ ï¿½ 浣犲ソ 锟斤拷 鐩? € Š &#54620; &# %26%2354620%3B %5Cu5C0F %ED%A0%BD%ED%B8%80 </ %CD%"
FRAGMENTS = [
    *(quote(piece).encode() for piece in _MOJIBAKE.split()[:9]),
    "\ufffd".encode(),
    *f"{_SYNTAX} {_UNICODE} {_MORE_SYNTAX} {_STRUCTURE} {_JSON} {_MOJIBAKE}".encode().split(),
    *(b" ", b"\0", b"\x80", b"\xff", b"\xe4", b"\xed\xa0\x80", b"\xf4\x90\x80\x80", b"\xc0\xaf", b"\xe0\x80\x80"),
    *(word.encode(codec, "ignore") for word in WORDS for codec in CODECS[:2]),
    *(quote(word, encoding=codec, errors="ignore").encode() for word in WORDS[:3] for codec in CODECS),
]
OPTION_SETS: list[dict[str, Any]] = [
    {},
    {"plus": "space", "on_illegal": "replace"},
    {"tie_break": "order", "plus": "keep"},
    {"charsets": ["gbk", "utf-8", "big5", "latin-1"], "target_charset": "gbk"},
    {"charsets": ["utf-8", "gbk", "utf-16", "utf-16le"], "on_illegal": "replace"},
    {"charsets": ["utf-16be", "shift_jis"], "tie_break": "order", "on_illegal": "replace"},
    {"charsets": ["ascii", "windows-1252"], "tie_break": "order"},
    {"structure": "none", "layers": 2},
    {"layers": 1, "plus": "space"},
    {"repair": "off"},
]
# With these, a plain value may change.
INTRUSIVE_SETS: list[dict[str, Any]] = [
    {"repair": "all"},
    {"repair": "all", "on_illegal": "replace", "charsets": "gbk,big5"},
    {"parameter": ["a", "q"]},
    {"parameter": "q,轮回石", "layers": 1},
]
WRAPPERS = [
    lambda value: b'["%s"]' % value,
    lambda value: json.dumps({"a": [value.decode(errors="ignore")] * 2}, ensure_ascii=len(value) % 2 == 0).encode(),
    lambda value: b"/s?q=" + value,
    lambda value: b"see (a.cn/%s) a=1" % value,
    lambda value: quote(value).encode(),
    lambda value: value.decode("latin-1").encode(),
    lambda value: value.decode("gb18030", "replace").encode(),
]


def hostile_value(chance: random.Random) -> bytes:
    value = b"".join(chance.choices(FRAGMENTS, k=chance.randint(0, 6)))
    while chance.random() < 0.4:
        value = chance.choice(WRAPPERS)(value)[:2000]
    roll = chance.random()
    if roll < 0.002:  # Longer than the usual buffers.
        return value * chance.randint(100, 1000)
    if roll < 0.1:
        return quote(value + chance.randbytes(2)).encode()
    return value[: chance.randint(0, len(value))] if roll < 0.3 else value


def check_batch(chance: random.Random) -> None:
    options, is_text = Options(**chance.choice(OPTION_SETS + INTRUSIVE_SETS + [{}])), chance.random() < 0.5
    values = [hostile_value(chance) for _ in range(chance.choice([1, 10, 1000]))]
    column = decode_column(pa.array(values), options, is_text=is_text)
    column.struct().validate(full=True)
    texts = column.text.cast(pa.binary()).to_pylist()
    for value, text, refused, changed in zip(values, texts, column.refused, column.changed, strict=True):
        assert refused == (text is None) or (options.parameter and text is None), (value, options)
        assert changed == (text not in (None, value)), (value, options)
        assert b"\0" not in (text or b""), (value, options)
    shapes_of(pa.array(values))
    backwards = decode_column(pa.array(values[::-1]), options, is_text=is_text)
    assert (backwards.outcomes[::-1] == column.outcomes).all()
    if options == Options():
        assert decode_column(column.text, options).text == column.text


if __name__ == "__main__":
    for seed in range(int(sys.argv[1]) if len(sys.argv) > 1 else 150):
        check_batch(random.Random(seed))
