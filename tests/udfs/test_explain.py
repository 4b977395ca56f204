from urllib.parse import quote

from decant import Options
from decant.udfs.explain import explain


def test_it_shows_each_reading_and_the_choice() -> None:
    (step,) = explain("%CD%BC%C6%AC", Options()).steps
    utf8, gbk, *decoys = step.readings
    assert step.data == "图片".encode("gbk")
    assert (utf8.text, utf8.chosen, gbk.text, gbk.chosen) == ("ͼƬ", False, "图片", True)
    assert gbk.cost < min(reading.cost for reading in (utf8, *decoys))
    assert "more believable" in step.why


def test_it_shows_each_layer_and_each_part_of_a_url() -> None:
    steps = explain("%2F%25E5%2595%2586%3Fq%3D%25CA%25D6%25BB%25FA", Options()).steps
    assert [(step.layer, step.place, step.text) for step in steps] == [
        (1, "", "/%E5%95%86?q=%CA%D6%BB%FA"),
        (2, "part of an address", "商"),
        (2, "field q", "手机"),
    ]


def test_it_names_the_string_of_json_and_the_field_of_a_redirect() -> None:
    steps = explain('{"nick":"%CA%D6%BB%FA","url":["/rd?to=%2Fs%3Fq%3D%25E5%2595%2586"]}', Options()).steps
    assert [(step.layer, step.place, step.text) for step in steps] == [
        (1, 'JSON string under "nick"', "手机"),
        (2, 'JSON string under "url", field q', "商"),
    ]


def test_it_says_which_parameter_it_took_or_that_there_is_none() -> None:
    options = Options(parameter=["wd", "q"])
    assert [step.place for step in explain("/s?x=%E5%95%86&q=%CA%D6%BB%FA", options).steps] == ["field q"]
    assert explain("/s?x=1", options).summary == "The value has no parameter named wd or q."


def test_it_shows_the_chain_of_misreadings() -> None:
    once = "中文".encode("gbk").decode("latin-1")
    twice = once.encode().decode("latin-1")
    for value, options in ((quote(twice), Options()), (twice, Options(repair="all"))):
        (step,) = explain(value, options).steps
        assert step.text == "中文"
        assert [reading.text for reading in step.readings if reading.chosen and reading.charset != "utf-8"] == []
        assert step.why.index(twice) < step.why.index(once) < step.why.index("The bytes were gbk")


def test_a_refusal_shows_the_decoy_and_why_the_listed_charsets_lost() -> None:
    explained = explain("Sch%F6nberg", Options())
    readings = explained.steps[0].readings
    assert readings[0].problem == "has invalid bytes"
    assert [(r.charset, r.listed, r.text) for r in readings if r.chosen] == [("windows-1252", False, "Schönberg")]
    assert "windows-1252" in explained.summary


def test_a_value_without_escapes_has_no_steps() -> None:
    assert explain("100%棉", Options()).steps == ()
