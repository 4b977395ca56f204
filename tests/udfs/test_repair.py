"""Sound text that is garbled by each route comes back, and text that is not garbled stays."""

from urllib.parse import quote

from hypothesis import assume, given
from hypothesis import strategies as st

from decant import decode
from tests.udfs.fuzz import WORDS
from tests.udfs.test_promises import seeded

FOREIGN = ["Schönberg", "élégant", "Привет", "안녕하세요", "こんにちは", "Tiếng Việt", "😀", "São Paulo"]
chinese = st.lists(st.sampled_from([*WORDS, "，", "2027"]), max_size=3).map(
    lambda words: "".join(["你好", *words, "世界"])
)
foreign = st.lists(st.sampled_from(FOREIGN), min_size=1, max_size=3).map(" ".join)


def misread(text, written_in, read_as):
    """As browsers do, windows-1252 reads its five undefined bytes as Latin-1."""
    data = text.encode(written_in)
    if read_as == "cp1252":
        return "".join(bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in data)
    return data.decode(read_as, "replace")


def check_comes_back(garbled, text):
    assert decode(garbled, repair="all").text == text
    assert decode(quote(garbled)).text == text
    assert decode(f"/s?q={quote(garbled)}", parameter="q").text == text
    assert decode(text, repair="all") == (text, None, None)
    assert decode(garbled) == (garbled, None, None)


@seeded
@given(chinese | foreign, st.lists(st.sampled_from(["latin-1", "cp1252"]), min_size=1, max_size=2))
def test_utf8_misread_as_latin_once_or_twice(text, readers):
    garbled = text
    for reader in readers:
        garbled = misread(garbled, "utf-8", reader)
    check_comes_back(garbled, text)


@seeded
@given(chinese, st.sampled_from(["latin-1", "cp1252"]), st.booleans())
def test_gbk_misread_as_latin(text, reader, is_twice):
    garbled = misread(text, "gbk", reader)
    check_comes_back(misread(garbled, "utf-8", reader) if is_twice else garbled, text)


@seeded
@given(chinese, st.sampled_from([None, "gb18030", "latin-1"]))
def test_utf8_misread_as_gbk_comes_back_or_is_lost(text, second_reader):
    garbled = misread(text, "utf-8", "gb18030")
    if second_reader:
        garbled = misread(garbled, "utf-8", second_reader)
    if "\ufffd" in garbled:
        assert decode(garbled, repair="all").reason == "lost_text"
    else:
        assume("\ufffd" not in misread(text, "utf-8", "gb18030"))
        assume(all(len(character.encode("gb18030")) <= 2 for character in misread(text, "utf-8", "gb18030")))
        check_comes_back(garbled, text)


@seeded
@given(chinese, st.sampled_from("?\ufffd"))
def test_a_repair_is_never_made_from_a_part_of_the_bytes(text, mark):
    garbled = text.encode().decode("cp1252", "replace")
    assume("\ufffd" in garbled)
    assert decode(garbled.replace("\ufffd", mark), repair="all").reason == "lost_text"
    assert decode(quote(misread(misread(text, "gbk", "utf-8"), "utf-8", "gbk"))).text is None


@seeded
@given(chinese, foreign)
def test_references_and_surrogate_pairs_come_back(start, end):
    text = start + end
    data = text.encode("utf-16-be")
    halves = [int.from_bytes(data[at : at + 2], "big") for at in range(0, len(data), 2)]
    for value in (
        quote(text, encoding="gbk", errors="xmlcharrefreplace"),
        quote("".join(chr(half) if half < 0x80 else f"\\u{half:04X}" for half in halves)),
        quote("".join(map(chr, halves)), errors="surrogatepass"),
    ):
        assert decode(value).text == text


@seeded
@given(st.sampled_from(["ÄÖÜ", "ÆØÅ", "ÅÄÖ", "ÁÉÍÓÚÑ", "ÀÈÉÌÒÙ"]).flatmap(st.permutations).map("".join))
def test_a_list_of_letters_stays(letters):
    for text in (letters, letters.lower(), letters + letters.lower(), "".join(one + one.lower() for one in letters)):
        assert decode(text, repair="all").text == decode(quote(text)).text == text


def test_a_word_that_is_misread_as_one_alphabets_letters_is_repaired():
    check_comes_back("ÉñÁú", "神龙")


@seeded
@given(chinese, chinese, st.sampled_from(["", ",", "%20", "|"]), st.permutations(["gbk", "utf-8"]))
def test_a_value_in_two_charsets_is_refused(first, second, separator, codecs):
    assert decode(quote(first, encoding=codecs[0]) + separator + quote(second, encoding=codecs[1])).text is None
