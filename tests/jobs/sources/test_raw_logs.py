import codecs
import gzip
import json

import pyarrow as pa
import pytest

from tests.support import BIG5, BIG5_TEXT, CLEAN, CUT, GBK, REPLAY, TEXT, rows

LINES = ["id,item,note", f"007,{GBK},图片", '008,"a, ""b""",50%25', f"009,{TEXT},"]
EXPECTED = [
    {"id": "007", "item": TEXT, "note": "图片"},
    {"id": "008", "item": 'a, "b"', "note": "50%25"},
    {"id": "009", "item": TEXT, "note": None},
]
CSV = "\n".join(LINES) + "\n"
SEMICOLONS = CSV.replace(",", ";").replace("a; ", "a, ")


@pytest.fixture
def clean(decant, tmp_path):
    """Clean one file, and return the clean rows and the quarantined ones."""

    def run(content, *arguments, name="log.csv", expect=0):
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "in" / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        result = decant(CLEAN, "--max-quarantined", "100%", *arguments, expect=expect)
        return result.error if expect else (rows(tmp_path / "out"), rows(tmp_path / "bad"))

    return run


def malformed(rejected):
    errors = {row["_raw_record"]: row["_errors"] for row in rejected if row["_raw_record"] is not None}
    assert all([error["reason"] for error in found] == ["malformed_record"] for found in errors.values())
    return {raw: found[0]["detail"] for raw, found in errors.items()}


VARIANTS = {
    "BOM, CRLF and empty rows": (codecs.BOM_UTF8 + ("\r\n,,\r\n\r\n".join(LINES)).encode(), []),
    "a space after each comma": (CSV.replace(",", ", ").replace(",  ", ", "), []),
    "the same, but before a quote": (CSV.replace(",", ", ").replace(",  ", ", ").replace(', "a', ',"a'), []),
    "a comma at the end of each line": (CSV.replace("\n", ",\n"), []),
    "old Mac line ends": (CSV.replace("\n", "\r"), []),
    "GBK": (CSV.encode("gbk"), []),
    "GBK, declared": (CSV.encode("gbk"), ["--encoding", "GBK"]),
    "UTF-16": (CSV.replace("\n", "\r\n").encode("utf-16"), []),
    "UTF-16BE, declared": (CSV.encode("utf-16-be"), ["--encoding", "utf-16be"]),
    "semicolons and a title": ("Purchases;;\n\n" + SEMICOLONS, ["--delimiter", ";", "--header-line", "3"]),
    "no header": (CSV.partition("\n")[2], ["--no-header", "--schema", "id string, item string, note string"]),
    "Hive": (
        CSV.replace(",", "\x01").replace("a\x01", "a,")[:-1] + "\\N",
        ["--delimiter", "\\001", "--null-value", "\\N"],
    ),
    "multiline": (codecs.BOM_UTF8 + (CSV + LINES[0]).encode(), ["--multiline"]),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_a_file_as_people_save_it(clean, name):
    content, arguments = VARIANTS[name]
    assert clean(content, *arguments) == (EXPECTED, [])


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (SEMICOLONS, "pass --delimiter ';'"),
        ("id|+|item\n1|+|a\n", "pass --delimiter '|+|'"),
        ("Purchases in January\n" + CSV, "pass --header-line 2"),
        ("Purchases,January,2027\n" + CSV, "pass --header-line 2"),
        (CSV.encode("utf-16-le"), "UTF-16 with no byte-order mark"),
        ('id,"item\n1,a\n', "quote is out of place in the header"),
        (b"\x04\x22\x4d\x18" + bytes(range(9)), "lz4"),
        (gzip.compress(CSV.encode(), mtime=0), "end it in .gz"),
        (CSV.replace("note", "ITEM"), "'item' twice"),
    ],
)
def test_an_unclear_file_names_the_cause(clean, content, words):
    assert words in clean(content, expect=2)


def test_files_must_share_their_header(clean):
    clean(CSV)
    assert "different headers" in clean("item,id,note\n", name="other.csv", expect=2)


def test_files_must_share_their_encoding(clean):
    clean(CSV.encode("utf-16"))
    assert "its encoding or line ends" in clean(CSV, name="other.csv", expect=2)


def test_compressed_and_partitioned_with_a_chinese_header(clean, tmp_path):
    content = gzip.compress(f"编号\tITEM\n1\t{GBK}\n".encode("gbk"))
    assert clean(content, name="dt=007/log.tsv.gz") == ([{"编号": "1", "ITEM": TEXT}], [])
    assert (tmp_path / "out/dt=007").is_dir()


def test_one_line_may_mix_charsets(clean):
    content = b"id,item,note\n1," + TEXT.encode("gbk") + b"," + "图片\r1".encode() + b"\n"
    assert clean(content)[0] == [{"id": "1", "item": TEXT, "note": "图片\r1"}]


def test_half_a_character_does_not_swallow_the_delimiter(clean):
    _, (row,) = clean(b"id|+|item|+|day\n3|+|\xc4|+|20191212\n", "--delimiter", "|+|")
    assert (row["id"], row["item"], row["day"], row["_raw_record"]) == (b"3", b"\xc4", b"20191212", None)
    assert [error["column"] for error in row["_errors"]] == ["item"]


@pytest.mark.parametrize("arguments", [[], ["--backslash-escapes"]])
def test_a_second_byte_backslash_does_not_break_quoting(clean, arguments):
    assert "廣運".encode("gbk").endswith(b"\\")
    assert clean('item,id\n"廣運",1\n'.encode("gbk"), *arguments) == ([{"item": "廣運", "id": "1"}], [])


def test_a_second_byte_that_is_the_delimiter(clean):
    content = "id|item\n1|廣東\n".encode("gbk")
    assert content.count(b"|") == 3
    assert "--encoding gbk" in malformed(clean(content, "--delimiter", "|")[1])["1|廣東".encode("gbk")]
    assert clean(content, "--delimiter", "|", "--encoding", "gbk") == ([{"id": "1", "item": "廣東"}], [])


RAGGED = "id,item,note\n1,a,b\n2,a\n3,a,b,c\n4,a,b,\n"


def test_ragged_rows_are_quarantined_with_their_line(clean):
    good, rejected = clean(RAGGED)
    assert [row["id"] for row in good] == ["1"]
    more, fewer = "The line has more than 3 fields.", "The line has fewer than 3 fields."
    assert malformed(rejected) == {b"2,a": fewer, b"3,a,b,c": more, b"4,a,b,": more}
    assert all(row["id"] is None and row["_source_file"].endswith("in/log.csv") for row in rejected)


def test_ragged_rows_can_be_filled_or_trimmed(clean):
    good, rejected = clean(RAGGED, "--missing-fields", "fill")
    assert ([row["note"] for row in good], len(rejected)) == (["b", None], 2)
    good, rejected = clean(RAGGED, "--extra-fields", "ignore")
    assert ([row["note"] for row in good], len(rejected)) == (["b", "b", "b"], 1)


@pytest.mark.parametrize(
    ("line", "flags", "item"),
    [
        ('a"b, 1', ["--quote", ""], 'a"b'),
        (r'"a\"b,c", 1', ["--backslash-escapes"], 'a"b,c'),
        ('"a""b,c", 1', [], 'a"b,c'),
    ],
)
def test_spaces_after_delimiters_with_any_quoting(clean, line, flags, item):
    assert clean(f"item, id\n{line}\n", *flags)[0] == [{"item": item, "id": "1"}]


def test_a_files_charset_does_not_cover_a_field_in_two(clean):
    passed, rejected = clean(("item\n" + "轮回石\n" * 50 + "手机").encode("gbk") + "电脑".encode())
    assert (len(passed), rejected[0]["_errors"][0]["reason"]) == (50, "ambiguous")


def test_a_quote_is_one_ascii_character(decant):
    assert "one ASCII character" in decant(CLEAN, "--quote", "“", expect=2).error


def test_a_wrong_quote_costs_only_its_own_line(clean):
    good, rejected = clean('item,id\n"a\\"b",3\n"two\r\nlines",1\na,"2\n5" disk,4\nTV 55",5\n"never,6\nb,7\n')
    assert [row["item"] for row in good] == ["two\r\nlines", '5" disk', 'TV 55"', "b"]
    assert set(malformed(rejected)) == {b'a,"2', b'"a\\"b",3', b'"never,6'}
    assert clean('item,id\n"a,1\n', "--quote", "")[0] == [{"item": '"a', "id": "1"}]


def test_a_value_under_a_header_cell_without_a_name_is_never_dropped(clean):
    assert clean("id,item,\n1,a,b\n")[0] == [{"id": "1", "item": "a", "_c2": "b"}]
    assert list(malformed(clean("id,item,\n" + "1,a,\n" * 60 + "2,a,b\n")[1])) == [b"2,a,b"]


def test_a_line_break_in_a_header_cell_under_a_title(clean):
    content = 'Purchases\nid,item,"unit\nprice"\n1,"a\n2,b,3\nc",4\n'
    assert "--header-line 2" in clean(content, expect=2)
    assert clean(content, "--header-line", "2") == ([{"id": "1", "item": "a\n2,b,3\nc", "unit\nprice": "4"}], [])


def test_hive_text_files(clean):
    content = f'1\x01"{GBK}\x01\n\x01\x01\n3\x01\\N\x01a,b\n4\n'
    good, rejected = clean(content, "--format", "hive", "--schema", "id INT, item STRING, note STRING", name="000000_0")
    assert [tuple(row.values()) for row in good] == [(1, f'"{TEXT}', ""), (3, None, "a,b"), (None, "", "")]
    assert list(malformed(rejected)) == [b"4"]


@pytest.mark.parametrize(("encoding", "bad"), [("gbk", b"\xff"), ("gbk", b"\xaa\xa1"), ("utf-16le", b"\x00\xd8")])
def test_a_line_that_is_not_valid_in_the_encoding_keeps_its_bytes(clean, encoding, bad):
    line = f"2,{TEXT}".encode(encoding) + bad
    good, rejected = clean(
        f"id,item\n1,{TEXT}\n".encode(encoding) + line + "\n".encode(encoding), "--encoding", encoding
    )
    assert (good, malformed(rejected)) == ([{"id": "1", "item": TEXT}], {line: f"The line is not valid {encoding}."})


@pytest.mark.parametrize("ending", ["gz", "bz2", "zst"])
def test_compressed_files(clean, ending):
    content = pa.BufferOutputStream()
    with pa.CompressedOutputStream(content, {"gz": "gzip", "zst": "zstd"}.get(ending, ending)) as stream:
        stream.write(CSV.encode())
    whole = content.getvalue().to_pybytes()
    assert clean(whole * 2, name=f"log.csv.{ending}") == (sorted(EXPECTED * 2, key=lambda row: row["id"]), [])
    assert f"log.csv.{ending}" in clean(whole[:-9], name=f"log.csv.{ending}", expect=2)


ODD = {"utf-8": ["ˇωˇ", "Ь", "ע", "°º¤ø"], "gbk": ["专注", "毛", "藕", "谢", "茅"]}


def test_each_file_shows_the_charset_of_its_short_fields(clean, tmp_path, route):
    for number, (charset, words) in enumerate(ODD.items()):
        lines = [f"{number}{line},a,{word}\n" for line, word in enumerate([TEXT, "连衣裙", *words])]
        good, rejected = clean(
            "".join(["id,item,note\n", *lines]).encode(charset), "--route", route, name=f"{number}.csv"
        )
    assert ([row["note"] for row in good if row["id"][1] > "1"], rejected) == ([*ODD["utf-8"], *ODD["gbk"]], [])


def test_a_few_lines_in_another_charset_are_still_read_in_theirs(clean):
    for most, few in (("utf-8", "gbk"), ("gbk", "utf-8")):
        lines = [f"1,{TEXT}\n".encode(most)] * 200 + [f"2,{word}\n".encode(few) for word in ("图片", "Müller", TEXT)]
        assert [row["item"] for row in clean(b"id,item\n" + b"".join(lines))[0][200:]] == ["图片", "Müller", TEXT]


def test_replay_remembers_the_charset_of_the_file(clean, decant, tmp_path):
    clean(f"id,item,note\n1,a,{TEXT}\n2,{BIG5},毛\n".encode("gbk"))
    decant(REPLAY)
    assert rows(tmp_path / "out")[1] == {"id": "2", "item": BIG5_TEXT, "note": "毛"}


def test_limits(clean):
    assert "at most 10,000" in clean("item" + "".join(f",c{number}" for number in range(10_000)), expect=2)
    assert "has a line of 32 MiB" in clean(b"id,item\n1,a\n2," + b"a" * (32 << 20), expect=2)
    keys = "".join(f'{{"item": "a", "key{number}": 1}}\n' for number in range(10_000))
    assert "10,000 different keys" in clean(keys, "--format", "jsonl", expect=2)


def test_a_lone_column_keeps_a_value_that_equals_its_name(clean):
    assert sorted(row["item"] for row in clean("item\na\nitem\n")[0]) == ["a", "item"]


def test_a_schema_types_some_fields(clean):
    good, rejected = clean("id,item,code\n1,a,007\nx,b,008\n", "--schema", "id INT, code VARCHAR(9)")
    assert "Syntax error" in clean("id,item\n", "--schema", "id INT,", expect=2)
    assert good == [{"id": 1, "item": "a", "code": "007"}]
    assert malformed(rejected) == {b"x,b,008": "id is not a valid int."}


def test_json_lines(clean):
    lines = [
        codecs.BOM_UTF8 + f'{{"id": 1, "item": {{"name": "{GBK}"}}, "price": 1.10, "tags": ["\\u4e2d\\n"]}}\r'.encode(),
        b"",
        '{"id": 2, "item": {"name": "廣運"}, "tags": ["'.encode("gbk") + "中\\n".encode() + b'"]}',
        f'{{"id": 3, "item": {{"name": "{CUT}"}}}}'.encode(),
        b'{"id": 4, "item": ',
        b'{"id": 5} {"id": 6}',
        b'{"id": 7, "item": {"name": "\xc0\xaf\xff\xff\xff"}}',
    ]
    good, rejected = clean(b"\n".join(lines), name="log.jsonl")
    assert good == [
        {"id": "1", "item": {"name": TEXT}, "price": "1.10", "tags": ["中\n"]},
        {"id": "2", "item": {"name": "廣運"}, "price": None, "tags": ["中\n"]},
    ]
    assert set(malformed(rejected)) == set(lines[4:6])
    assert [row["item"]["name"] for row in rejected if row["id"]] == [CUT.encode(), b"\xc0\xaf\xff\xff\xff"]


def test_broken_json_where_every_field_is_nested(clean):
    good, rejected = clean('{"item": [{"name": "a"}]}\nnot json\n', name="log.jsonl")
    assert (good, list(malformed(rejected))) == ([{"item": [{"name": "a"}]}], [b"not json"])
    assert rejected[0]["item"] is None


def test_replay_of_a_raw_log_leaves_malformed_lines(clean, decant, tmp_path, route):
    clean(f"id,item,note\n1,{BIG5},50%25\n2\n")
    decant(REPLAY, "--route", route)
    assert rows(tmp_path / "out") == [{"id": "1", "item": BIG5_TEXT, "note": "50%25"}]
    assert list(malformed(rows(tmp_path / "bad"))) == [b"2"]


def test_text_that_is_certainly_unicode_is_not_weighed_against_gbk(clean, tmp_path):
    assert clean("\ufeffid,item\nע,Ω\n") == ([{"id": "ע", "item": "Ω"}], [])
    (tmp_path / "in/log.csv").unlink()
    assert clean(r'{"id": "\u05e2", "item": "\u03a9"}', name="log.json") == ([{"id": "ע", "item": "Ω"}], [])


def test_json_that_no_struct_can_hold_stays_text(clean):
    deep, too_deep = "[" * 100 + "]" * 100, '{"item": "a", "deep": %s}' % ("[" * 1000 + "]" * 1000)
    lines = [f'{{"item": "a", "none": {{}}, "": 1, "mixed": 1.50, "deep": {deep}}}', '{"mixed": {"a": 1.50}}', too_deep]
    (first, second), rejected = clean("\n".join(lines), name="log.jsonl")
    assert (first["none"], first["_empty_key"], first["mixed"], second["mixed"]) == ("{}", "1", "1.50", '{"a": 1.50}')
    assert str(first["deep"]).replace("'", "") == deep
    assert malformed(rejected) == {too_deep.encode(): "The line nests more than 1,000 deep."}


def test_json_as_nginx_escapes_it_and_in_gbk(clean):
    line = r'{"item": "\x22\xE8\xBD\xAE\xE5\x9B\x9E\x22", "agent": "\xC2\xD6\xBB\xD8\x5C"}'
    assert clean(line, name="log.json") == ([{"agent": "轮回\\", "item": '"轮回"'}], [])
    lines = '{"item": "轮回石", "名称": "连衣裙"}\n{"item": "a", "\\u540d\\u79f0": "b"}'.encode("gbk")
    assert [row["名称"] for row in clean(lines, name="log.json")[0]] == ["连衣裙", "b"]


def test_json_values_are_never_altered(clean):
    lines = [
        r'{"id": NaN, "item": "\ud83d\ude00 \\ud83d"}',
        r'{"item": "cut \ud83d"}',
        '{"item": "a", "id": 1, "id": 2}',
    ]
    good, rejected = clean("\n".join(lines), name="log.jsonl")
    assert good == [{"id": "NaN", "item": "😀 \\ud83d"}]
    assert set(malformed(rejected)) == {line.encode() for line in lines[1:]}


@pytest.mark.parametrize(
    ("content", "words"),
    [('{"item": "a"}\n{"Item": "b"}', "differ only in case"), ('[\n{"item": "a"}\n]', "one JSON document")],
)
def test_unclear_json_names_the_cause(clean, content, words):
    assert words in clean(content, name="log.json", expect=2)


def test_a_wide_log_on_either_route(clean, route):
    line = json.dumps({"item": GBK} | {f"key{number}": [number] for number in range(1000)})
    (row,), rejected = clean(f"{line}\nbroken", "--route", route, "--keep-original", name="dt=1/log.json")
    assert (row["item"], row["item_original"], row["key999"]) == (TEXT, GBK.encode(), ["999"])
    assert list(malformed(rejected)) == [b"broken"]


def test_into_a_table_that_is_partitioned_by_a_field(decant, db, tmp_path):
    db.create("clean", "item STRING, dt STRING, hour INT", "PARTITIONED BY (hour)")
    (tmp_path / "in/dt=x").mkdir(parents=True)
    (tmp_path / "in/dt=x/log.csv").write_text(f"item,hour\n{GBK},1\n{CUT},2\n")
    tables = ["--output", f"table:{db.name}.clean", "--quarantine", f"table:{db.name}.bad", "--schema", "hour INT"]
    assert decant(CLEAN, *tables).summary["route"] == "udf"
    assert (db.sql("SELECT * FROM @clean"), db.sql("SELECT dt, hour FROM @bad")) == ([(TEXT, "x", 1)], [("x", 2)])
