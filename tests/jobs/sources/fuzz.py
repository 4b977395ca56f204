"""Damaged logs for the parsers: `NUMBA_BOUNDSCHECK=1 python -m tests.jobs.sources.fuzz [LOGS]`."""

import json
import random
import sys
from functools import partial

from decant import Options
from decant.jobs.sources.options import TextOptions
from decant.jobs.sources.text.access_logs import AccessLog
from decant.jobs.sources.text.delimited import STYLES, Delimited
from decant.jobs.sources.text.file_charsets import Evidence, FileCharset
from decant.jobs.sources.text.json_lines import JsonLines
from decant.jobs.sources.text.reader import LogParser
from decant.jobs.sources.text.streams import Cut, Storage
from decant.jobs.sources.text.w3c import W3c
from tests.support import CUT, GBK, TEXT

# A column to decode, a file's first line, and its other lines with a place for a value.
LOGS = {
    "csv": ("item", b"id,item,note", [b"1,@,x", b'2,"@\n3,4,5\n@",""', b'"3",a,"@"\r']),
    "tsv": ("item", b"id\titem", [b"1\t@", b'2\t"@"']),
    "hive": ("_c1", b"0\x01\x01\\N", [b"1\x01@\x01", b"2\x01a\x01@"]),
    "jsonl": (
        "item",
        b'{"item": "a"}',
        [b'{"item": "@", "n": 1.10}', b'{"a": [{"b": ["@", null]}, {}], "item": null}'],
    ),
    "nginx": ("request", b"", [b'::1 - - [10/Oct/2026:13:55:36 +0800] "GET /?q=@ HTTP/1.1" 200 5 "-" "@"']),
    "w3c": ("query", b"#Fields: date query\n1 -", [b"2026-10-10 @"] * 9 + [b"#Fields: query agent", b"#Date: 1"]),
}
VALUES = [GBK.encode(), CUT.encode(), TEXT.encode(), TEXT.encode("gbk"), "廣運".encode("gbk"), b"plain", b"", b"-"]
_SYNTAX = rb"""" "" , \ \\ \" \x \xE4 \x22 \u \ud83d \u4e2d { } [ ] : - null 1e #Fields:"""
DAMAGE = [*_SYNTAX.split(), b" ", b"\t", b"\n", b"\r", b"\r\n", b"\x01", b"\0", b"\xff", b"\xc4", b"\xef\xbb\xbf"]


def damaged(chance, line):
    while chance.random() < 0.25:
        at = chance.randint(0, len(line))
        line = line[:at] + chance.choice([b"", *DAMAGE]) + line[at + chance.choice([0, 0, 1, 99]) :]
    return line


def hostile_log(chance, log_format, lines=60):
    _, first, patterns = LOGS[log_format]
    sound = [patterns[0].replace(b"@", b"a")] * 50  # The driver lays the log out by these.
    others = (damaged(chance, chance.choice(patterns).replace(b"@", chance.choice(VALUES))) for _ in range(lines))
    return b"\n".join([first, *sound, *others])


def check_log(chance):
    log_format, storage = chance.choice(list(LOGS)), Storage("", "\n")
    log = hostile_log(chance, log_format)
    text = TextOptions(
        backslash_escapes=chance.random() < 0.5,
        missing_fields=chance.choice(["fill", "quarantine"]),
        extra_fields=chance.choice(["ignore", "quarantine"]),
    )
    if log_format == "jsonl":
        log += b'\n{"deep": ' + b"[" * chance.choice([40, 999, 1000, 5000]) + b"]" * chance.choice([40, 999]) + b"}"
        parser = JsonLines(text, storage, "log", log)
    elif log_format == "nginx":
        parser = AccessLog(text, storage, chance.choice(["combined", "$a $upstream_addr $request|$b"]))
    elif log_format == "w3c":
        parser = W3c(text, storage, log)
    else:
        parser = Delimited(text, storage, STYLES[log_format])
        parser.names = ["a", "b", "c"]
    log, found, cut = log[: chance.randint(len(log) - 30, len(log))], {}, Cut("log", 0, 0)
    Evidence().look_at(log, "\n", parser.has_escapes, Options())
    parser.look_at(iter([log]), cut, found)
    if log_format == "w3c":  # A damaged directive may well be refused.
        found = {line: path for line, path in found.items() if line in LOGS["w3c"][2] or line in LOGS["w3c"][1]}
    parser.complete([parser.summary(found)], partial(FileCharset().read_names, Options()))
    for batch in LogParser(parser, {}, "").batches([log], cut):
        batch.validate(full=True)
        for record in filter(None, batch["_raw_record"].to_pylist()):
            assert record in log
            assert log_format != "jsonl" or not is_plain_json(record), record


def is_plain_json(record):
    try:
        return b"\\u" not in record and json.loads(record.decode("ascii")).keys() == {"item", "n"}
    except (ValueError, AttributeError, RecursionError):
        return False


if __name__ == "__main__":
    for seed in range(int(sys.argv[1]) if len(sys.argv) > 1 else 1500):
        check_log(random.Random(seed))
