"""Measure accuracy on real text that the language table was not built from: gettext translations.

    apt-get download audacity-data filezilla-common gnome-chess libgweather-4-common pidgin-data
    for deb in *.deb; do dpkg -x "$deb" translations; done
    python -m tools.measure_accuracy translations [--show GROUP]

Each short translation is a label, and is encoded as one of several real encoders would. "Wrong" is text that differs
from the label, or any text for a value that should be refused. "Refused" is a good value sent to quarantine.
"""

import argparse
import gettext
import random
import re
import string
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from urllib.parse import unquote_to_bytes

import ftfy
import pyarrow as pa

from decant import decode_array

Item = TypeVar("Item")

Options = dict[str, Any]

DEFAULT: Options = {"charsets": ("utf-8", "gbk")}
REPAIR_ALL = DEFAULT | {"repair": "all"}
LONGEST_LABEL = 40
GROUP_SIZE = 20_000
UNLISTED = {"de": "cp1252", "fr": "cp1252", "ru": "cp1251", "zh_TW": "big5", "ko": "euc_kr", "ja": "shift_jis"}
RARER_UNLISTED = {"pl": "cp1250", "tr": "cp1254", "el": "cp1253", "he": "cp1255", "ar": "cp1256", "ja": "euc_jp"}
HAN = re.compile("[一-鿿]")


class Style(NamedTuple):
    safe: str
    space: str
    escape: str
    escapes_whole_characters: bool


STYLES = (
    Style("-_.*", "+", "%{:02X}", True),  # Java
    Style("-_.*!()", "+", "%{:02x}", False),  # .NET
    Style("-_.~", "%20", "%{:02X}", False),  # RFC 3986
    Style("-_.~!$'()*,;:@/?", "%20", "%{:02X}", False),  # Spring
)


class Case(NamedTuple):
    value: str
    expected: str | None


def read_labels(folders: Iterable[Path]) -> dict[str, list[str]]:
    """The short translations in each language. Chinese sentences are cut at their punctuation, to resemble queries."""
    labels = defaultdict(set)
    for path in (path for folder in folders for path in folder.glob("**/LC_MESSAGES/*.mo")):
        language = path.parents[1].name
        with suppress(OSError, ValueError, IndexError), path.open("rb") as file:
            for text in gettext.GNUTranslations(file)._catalog.values():  # type: ignore[attr-defined]
                labels[language].update(re.split("[，。！？\n]", text) if language.startswith("zh") else [text])
    return {language: sorted(filter(is_label, texts)) for language, texts in sorted(labels.items())}


def is_label(text: str) -> bool:
    looks_encoded = re.search(r"^/|://|%[0-9A-Fa-f]{2}|\ufffd|&#|\\u", text)
    return 0 < len(text) <= LONGEST_LABEL and text.isprintable() and not text.isascii() and not looks_encoded


def is_valid(text: str, written_in: str, read_as: str) -> bool:
    try:
        text.encode(written_in).decode(read_as)
    except UnicodeError:
        return False
    return True


def encode(text: str, codec: str, style: Style) -> str:
    safe = string.ascii_letters + string.digits + style.safe
    pieces = []
    for character in text:
        is_whole = style.escapes_whole_characters and not character.isascii()
        for byte in character.encode(codec):
            is_bare = chr(byte) in safe and not is_whole
            pieces.append(style.space if byte == 0x20 else chr(byte) if is_bare else style.escape.format(byte))
    return "".join(pieces)


class Cases:
    """Makes each group of cases, with one seed."""

    def __init__(self, labels: dict[str, list[str]]) -> None:
        self.labels, self.random = labels, random.Random(0)
        self.simplified, self.traditional = (list(filter(HAN.search, labels[name])) for name in ("zh_CN", "zh_TW"))
        self.chinese = self.simplified + self.traditional
        self.foreign = [text for name in labels if not name.startswith("zh") for text in self.some(labels[name], 1000)]

    def groups(self) -> Iterator[tuple[str, Options, list[Case]]]:
        words = sorted({word for text in self.foreign for word in text.split() if is_label(word)})
        valid_as_gbk = [word for word in words if is_valid(word, "utf-8", "gbk")]
        # Few labels are valid both ways, so their runs of two to four Chinese characters are taken too.
        runs = {run for text in self.chinese for size in "234" for run in re.findall(f"{HAN.pattern}{{{size}}}", text)}
        valid_as_utf8 = [text for text in sorted({*self.chinese, *runs}) if is_valid(text, "gbk", "utf-8")]
        mixed = self.encoded(self.chinese, "gbk") + self.encoded(self.chinese, "utf-8")
        with_big5 = self.encoded(self.traditional, "big5") + self.encoded(self.simplified, "gbk")
        yield "plain", DEFAULT, [Case(text, text) for text in self.some(self.chinese + self.foreign)]
        yield "plain-lookalike", DEFAULT, [Case(text, text) for text in self.lookalikes()]
        yield "chinese-utf8", DEFAULT, self.encoded(self.chinese, "utf-8")
        yield "chinese-gbk", DEFAULT, self.encoded(self.chinese, "gbk")
        yield "gbk-valid-as-utf8", DEFAULT, self.encoded(valid_as_utf8, "gbk")
        yield "foreign-utf8", DEFAULT, self.encoded(self.foreign, "utf-8")
        yield "foreign-word-valid-as-gbk", DEFAULT, self.encoded(valid_as_gbk, "utf-8")
        yield "encoded-twice", DEFAULT, [Case(self.spell(value, "ascii"), text) for value, text in self.some(mixed)]
        yield "cut-short", DEFAULT, [*self.cut_short("gbk"), *self.cut_short("utf-8")]
        yield "unlisted-charset", DEFAULT, list(self.unlisted(UNLISTED))
        yield "rarer-unlisted-charset", DEFAULT, list(self.unlisted(RARER_UNLISTED))
        yield "with-big5", {"charsets": ("utf-8", "gbk", "big5")}, with_big5
        stored = list(self.garbled())
        yield "encoded-mojibake", DEFAULT, [Case(self.spell(value, "utf-8"), text) for value, text in stored]
        yield "stored-mojibake", REPAIR_ALL, stored
        yield "lost-text", REPAIR_ALL, list(self.destroyed())
        sound = [*words, *(text for texts in self.labels.values() for text in texts)]
        yield "sound-text", REPAIR_ALL, [Case(text, text) for text in self.some(sound, 10 * GROUP_SIZE)]
        yield "two-charsets", DEFAULT, list(self.joined())

    def joined(self) -> Iterator[Case]:
        halves = (self.encoded(self.simplified, codec, GROUP_SIZE // 4) for codec in ("gbk", "utf-8"))
        for pair in zip(*halves, strict=False):
            yield Case(",".join(case.value for case in self.some(list(pair))), None)

    def garbled(self) -> Iterator[Case]:
        for texts, chain in (
            (self.chinese + self.foreign, [("utf-8", "latin-1")]),
            (self.chinese + self.foreign, [("utf-8", "cp1252")]),
            (self.chinese + self.foreign, [("utf-8", "latin-1")] * 2),
            (self.chinese, [("gbk", "latin-1")]),
            (self.chinese, [("gbk", "cp1252")]),
            (self.chinese, [("utf-8", "gb18030")]),
        ):
            for text in self.some(texts, GROUP_SIZE // 5):
                with suppress(UnicodeError):
                    yield Case(reduce(lambda one, step: one.encode(step[0]).decode(step[1]), chain, text), text)

    def destroyed(self) -> Iterator[Case]:
        for text in self.some(self.simplified, GROUP_SIZE // 5):
            for read_as in ("gb18030", "cp1252"):
                if "\ufffd" in (value := text.encode().decode(read_as, "replace")):
                    yield Case(value.replace("\ufffd", self.random.choice("?\ufffd")), None)
            if "\ufffd" in (value := text.encode("gbk", "ignore").decode(errors="replace")):
                yield Case(value.encode().decode("gbk", "replace"), None)

    def some(self, items: list[Item], most: int = GROUP_SIZE) -> list[Item]:
        return self.random.sample(items, min(most, len(items)))

    def spell(self, text: str, codec: str) -> str:
        return encode(text, codec, self.random.choice(STYLES))

    def encoded(self, texts: list[str], codec: str, most: int = GROUP_SIZE) -> list[Case]:
        encodable = [text for text in texts if is_valid(text, codec, codec)]
        return [Case(self.spell(text, codec), text) for text in self.some(encodable, most)]

    def lookalikes(self) -> Iterator[str]:
        words = sorted({word for text in self.foreign for word in re.findall(r"\b[A-Fa-f][a-f][a-z]{2,}\b", text)})
        for word in self.some(words, 1000):
            number, amount = self.random.randrange(1, 100), self.random.randrange(10, 100)
            yield f"%{word}%"
            yield f"{self.random.choice(words)} {number}%{word}"
            yield f"{self.random.choice(self.chinese)}{number}%{amount}{self.random.choice('元件天秒克')}"

    def cut_short(self, codec: str) -> Iterator[Case]:
        """Cut inside a later character, at any point of its escapes."""
        for _, text in self.encoded(self.chinese, codec, GROUP_SIZE // 2):
            assert text is not None
            if places := [match.start() for match in HAN.finditer(text)][1:]:
                place = self.random.choice(places)
                last = encode(text[place], codec, STYLES[0])
                yield Case(encode(text[:place], codec, STYLES[0]) + last[: self.random.randrange(1, len(last))], None)

    def unlisted(self, codecs: dict[str, str]) -> Iterator[Case]:
        for language, codec in codecs.items():
            for value, text in self.encoded(self.labels[language], codec, 2000):
                if unquote_to_bytes(value).decode("gbk", "replace").replace("+", " ") != text:  # Kana are the same.
                    yield Case(value, None)


def decant(values: list[str], options: Options) -> list[str | None]:
    return list(decode_array(pa.array(values), **options).field("text").to_pylist())


def usual_recipe(values: list[str], options: Options) -> list[str | None]:
    """The first charset that fits, then ftfy."""

    def probe(value: str) -> str | None:
        if not re.search("%[0-9A-Fa-f]{2}", value):
            return value
        for charset in options["charsets"]:
            with suppress(UnicodeError):
                return unquote_to_bytes(value.replace("+", " ")).decode(charset)
        return None

    return [text and ftfy.fix_encoding(text) for text in map(probe, values)]


def misses(
    decoder: Callable[[list[str], Options], list[str | None]], cases: list[Case], options: Options
) -> list[tuple[Case, str | None]]:
    texts = decoder([case.value for case in cases], options)
    return [(case, text) for case, text in zip(cases, texts, strict=True) if text != case.expected]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path, help="folders that hold gettext .mo files")
    parser.add_argument("--show", action="append", default=[], metavar="GROUP", help="list this group's misses")
    args = parser.parse_args()
    print(f"{'group':28}{'cases':>7}{'wrong %':>10}{'refused %':>11}{'first match and ftfy, wrong %':>30}")
    for group, options, cases in Cases(read_labels(args.folders)).groups():
        ours, percent = misses(decant, cases, options), 100 / max(len(cases), 1)
        wrong = sum(text is not None for _, text in ours)
        theirs = sum(text is not None for _, text in misses(usual_recipe, cases, options))
        figures = f"{wrong * percent:10.3f}{(len(ours) - wrong) * percent:11.3f}{theirs * percent:30.3f}"
        print(f"{group:28}{len(cases):7}{figures}")
        for case, text in ours if group in args.show else []:
            print(f"    {case.value}: expected {case.expected!r}, got {text!r}")


if __name__ == "__main__":
    main()
