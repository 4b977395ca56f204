import codecs
import gzip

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
        ('id,note,item\n1,"a\nb, c",d\n', "spans lines 2 to 3"),
        (b"\x04\x22\x4d\x18" + bytes(range(9)), "lz4"),
        (gzip.compress(CSV.encode()), "end it in .gz"),
        (CSV.replace("note", "ITEM"), "'item' twice"),
    ],
)
def test_an_unclear_file_names_the_cause(clean, content, words):
    assert words in clean(content, expect=2)


def test_files_must_share_their_header(clean):
    clean(CSV)
    assert "different headers" in clean("item,id,note\n", name="other.csv", expect=2)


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


def test_doubtful_quoting_is_never_guessed(clean):
    content = 'item,id\n"a\\"b",3\n"two\nlines",1\na,"2\n5" disk,4\n'
    good, rejected = clean(content)
    assert good == [{"item": '5" disk', "id": "4"}]
    assert set(malformed(rejected)) == {b'"two', b'lines",1', b'a,"2', b'"a\\"b",3'}
    assert clean('item,id\n"two\nlines",1\n', "--multiline")[0] == [{"item": "two\nlines", "id": "1"}]
    assert clean('item,id\n"a,1\n', "--quote", "")[0] == [{"item": '"a', "id": "1"}]


def test_a_lone_column_keeps_a_value_that_equals_its_name(clean):
    assert sorted(row["item"] for row in clean("item\na\nitem\n")[0]) == ["a", "item"]


def test_a_schema_types_some_fields(clean):
    good, rejected = clean("id,item,code\n1,a,007\nx,b,008\n", "--schema", "id INT")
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


def test_replay_of_a_raw_log_leaves_malformed_lines(clean, decant, tmp_path):
    clean(f"id,item,note\n1,{BIG5},50%25\n2\n")
    decant(REPLAY)
    assert rows(tmp_path / "out") == [{"id": "1", "item": BIG5_TEXT, "note": "50%25"}]
    assert list(malformed(rows(tmp_path / "bad"))) == [b"2"]


def test_text_that_is_certainly_unicode_is_not_weighed_against_gbk(clean, tmp_path):
    assert clean("\ufeffid,item\nע,Ω\n") == ([{"id": "ע", "item": "Ω"}], [])
    (tmp_path / "in/log.csv").unlink()
    assert clean(r'{"id": "\u05e2", "item": "\u03a9"}', name="log.json") == ([{"id": "ע", "item": "Ω"}], [])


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
