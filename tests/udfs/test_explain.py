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
    assert [(step.layer, step.kind, step.text) for step in steps] == [
        (1, "percent escapes", "/%E5%95%86?q=%CA%D6%BB%FA"),
        (2, "URL part", "商"),
        (2, "URL part", "手机"),
    ]


def test_a_refusal_shows_the_decoy_and_why_the_listed_charsets_lost() -> None:
    explained = explain("Sch%F6nberg", Options())
    readings = explained.steps[0].readings
    assert readings[0].problem == "has invalid bytes"
    assert [(r.charset, r.listed, r.text) for r in readings if r.chosen] == [("windows-1252", False, "Schönberg")]
    assert "windows-1252" in explained.summary


def test_a_value_without_escapes_has_no_steps() -> None:
    assert explain("100%棉", Options()).steps == ()
