"""The CSV of doubtful values that a person fills in. It has to come back intact from Excel.

A value is found again by its `key`, which is ASCII and looks like no number. Every other cell may change.
"""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from decant.jobs.errors import UsageError
from decant.jobs.reporting.terminal import printable
from decant.jobs.rows.corrections import Corrections
from decant.jobs.rows.tally import MOST_DOUBTS, Doubt
from decant.jobs.sources.text.file_charsets import Evidence
from decant.udfs.arrays import decode_column, packed
from decant.udfs.options import Options

_MARK = "x"  # Before the key's hex digits.
_USED = ("key", "value", "correction")
# What Excel would take for a formula, a number, a date or a truth value.
_NOT_TEXT = re.compile(r"[\s=+\-@'＝＋－＠]|[\d\s%.,:/eE()$¥￥€£+年月日时分秒-]*$|(?i:true|false)$|.{0,9}\d+[-/ ]\w+$")
_MOST_LIKELY = 5


def review_csv(doubts: Counter[Doubt], listed: Sequence[str], earlier: Corrections | None) -> bytes:
    """The commonest first. Corrections that the file already had stay in it."""
    counts, first = Counter[bytes](), dict[bytes, Doubt]()
    for doubt, count in sorted(doubts.items(), key=lambda item: (-item[1], item[0])):
        counts[doubt.value] += count
        first.setdefault(doubt.value, doubt)
    filled = dict(zip(earlier.values.to_pylist(), earlier.texts.to_pylist(), strict=True)) if earlier else {}
    values = list(dict.fromkeys([*(value for value, _ in counts.most_common(MOST_DOUBTS)), *filled]))
    likely = Counter(doubt.likely_charset for doubt in doubts if doubt.likely_charset).most_common(_MOST_LIKELY)
    charsets = list(dict.fromkeys([*listed, *(name for name, _ in likely)]))
    readings = [_readings(values, charset) for charset in charsets]

    writer = csv.writer(text := io.StringIO())
    writer.writerow(["count", "column", "value", "reason", "decoded", *charsets, "correction", "key"])
    for value, *candidates in zip(values, *readings, strict=True):
        doubt = first.get(value) or Doubt(value, "", "", "", "")
        cells = [doubt.column, value.decode(errors="backslashreplace"), doubt.reason, doubt.text, *candidates]
        shown = [*map(_guarded, map(printable, cells)), _guarded(filled.get(value, ""))]
        writer.writerow([counts[value], *shown, _MARK + value.hex()])
    return text.getvalue().encode("utf-8-sig")  # Without the mark, Excel reads it in the system's charset.


def read_corrections(content: bytes, path: str) -> Corrections:
    codec = _codec_of(content)
    try:
        cells = _cells(content if codec == "utf-8" else content.decode(codec).encode(), path)
    except (UnicodeError, pa.ArrowInvalid) as error:
        raise UsageError(f"Cannot read {path} as CSV: {str(error).splitlines()[0]}. Save it as CSV UTF-8.") from None
    cells = cells.filter(pc.not_equal(pc.utf8_trim_whitespace(cells["correction"]), ""))
    keys, shown, texts = (cells[name].combine_chunks().fill_null("") for name in _USED)
    shown, texts, has_key = _unguarded(shown), _unguarded(texts), pc.not_equal(keys, "")

    def refuse(is_wrong: pa.Array, problem: str) -> None:
        for row in pc.indices_nonzero(is_wrong)[:1].to_pylist():
            raise UsageError(f"In {path}, the correction {texts[row].as_py()!r} of {shown[row].as_py()!r} {problem}")

    refuse(pc.and_(pc.invert(has_key), pc.equal(shown, "")), "has no value or key.")
    refuse(pc.invert(_is_hex(keys)), "has a key that was changed. Copy it again from the review.")
    values = pc.if_else(has_key, _from_hex(pc.utf8_slice_codeunits(keys, len(_MARK))), shown.cast(pa.binary()))
    refuse(pc.match_substring_regex(texts, "[\0\ufffd]"), "holds NUL or U+FFFD.")
    if codec == "gb18030":
        is_lost = pc.and_not(pc.match_substring(texts, "?"), pc.match_substring_regex(values, r"\?|%(25)*3[Ff]"))
        refuse(is_lost, "has a ? for a character that GBK lacks. Type it again, and save as CSV UTF-8.")
    distinct = values.dictionary_encode()
    firsts = np.unique(distinct.indices.to_numpy(), return_index=True)[1]
    refuse(pc.not_equal(texts, texts.take(firsts).take(distinct.indices)), "differs from an earlier one of that value.")
    return Corrections(distinct.dictionary, texts.take(firsts))


def _cells(content: bytes, path: str) -> pa.Table:
    """The columns of _USED, under the first line that names one of them."""
    header = re.search(rb'(?im)^(?:\xef\xbb\xbf)?(?:.*([,;\t]))?[ "]*correction[ "]*(?:([,;\t]).*)?\r?$', content)
    if not header or not (delimiter := (header[1] or header[2] or b"").decode()):
        raise UsageError(f"{path} needs the columns correction, and key or value. Write one with --review.")
    names = [name.strip().lower() for name in next(csv.reader([header[0].decode("utf-8-sig")], delimiter=delimiter))]
    return pyarrow.csv.read_csv(
        pa.BufferReader(content[header.end() :] + f"\n{delimiter * (len(names) - 1)}\n".encode()),
        pyarrow.csv.ReadOptions(column_names=names),
        pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(_USED, pa.string()), include_columns=_USED, include_missing_columns=True
        ),
    ).combine_chunks()


def _codec_of(content: bytes) -> str:
    if content.startswith((b"\xff\xfe", b"\xfe\xff")):
        return "utf-16"
    if content.startswith(codecs.BOM_UTF8):
        return "utf-8"
    evidence = Evidence()
    evidence.look_at(content, "\n", False, Options())
    is_gbk = evidence.invalid or ((charset := evidence.charset()) and charset.favoured == "gbk")
    return "gb18030" if is_gbk else "utf-8"


def _readings(values: Iterable[bytes], charset: str) -> list[str]:
    """A reading with one or two lost bytes is still a help, and shows them as question marks."""
    options, array = Options([charset], "order", on_illegal="replace"), pa.array(values, pa.binary())
    texts = decode_column(array, options, is_text=True).text
    is_close = pc.less_equal(pc.subtract(pc.count_substring(texts, "?"), pc.count_substring(array, "?")), 2)
    return list(pc.if_else(is_close, texts, "").fill_null("").to_pylist())


def _guarded(text: str) -> str:
    return f"'{text}" if text and _NOT_TEXT.match(text) else text


def _unguarded(cells: pa.Array) -> pa.Array:
    has_mark = pc.starts_with(cells, "'")
    bare = [text[1:] if _guarded(text[1:]) == text else text for text in cells.filter(has_mark).to_pylist()]
    return pc.replace_with_mask(cells, has_mark, pa.array(bare, pa.string()))


def _is_hex(keys: pa.Array) -> pa.Array:
    return pc.match_substring_regex(keys, f"^({_MARK}([0-9a-f]{{2}})+)?$")


def _from_hex(digits: pa.Array) -> pa.Array:
    offsets, data = packed(digits)
    buffers = [
        None,
        pa.py_buffer((offsets // 2).astype(np.int32)),
        pa.py_buffer(bytes.fromhex(data.tobytes().decode())),
    ]
    return pa.Array.from_buffers(pa.binary(), len(digits), buffers)
