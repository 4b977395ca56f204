from pathlib import Path

import pytest

from decant.jobs.cli.arguments import parse_arguments
from decant.jobs.cli.config import load_settings
from decant.jobs.errors import UsageError
from decant.jobs.publishing.reject_limit import RejectLimit

CONFIG = """
columns = ["item", "payload"]
charsets = ["utf-8", "big5"]
overwrite = true
[column.referrer]
on_undecodable = "keep"
charsets = ["gbk"]
[column."payload.query"]
plus = "space"
"""


@pytest.fixture
def load(tmp_path):
    def run(config, *flags, encoding="utf-8"):
        (tmp_path / "c.toml").write_text(config, encoding=encoding)
        return load_settings(str(tmp_path / "c.toml"), parse_arguments(["clean", *flags])[1])

    return run


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_column_section_refines_the_job_settings(load, encoding):
    policies = load(CONFIG, encoding=encoding).columns.policies()
    assert policies["item"].options.charsets == ("utf-8", "big5")
    assert (policies["referrer"].options.charsets, policies["referrer"].on_undecodable) == (("gbk",), "keep")
    assert (policies["payload"].options.plus, policies["payload.query"].options.plus) == ("auto", "space")


def test_flags_override_the_file(load):
    settings = load(CONFIG, "--charsets", "gb18030", "--no-overwrite", "--columns", "referrer")
    assert {name: policy.options.charsets for name, policy in settings.columns.policies().items()} == {
        "referrer": ("gb18030",)
    }
    assert not settings.outputs.overwrite
    assert settings.columns.policies()["referrer"].on_undecodable == "keep"


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ('charset = ["gbk"]', "Did you mean 'charsets'?"),
        ('[column.item]\npluss = "keep"', "Did you mean 'plus'?"),
        ('[column.item]\ncharsets = ["big6"]', "Did you mean 'big5'?"),
        ('columns = "item"', "Expected `array`, got `str` - at `columns`"),
        ("columns: [item]", "as UTF-8 TOML"),
    ],
)
def test_a_wrong_file_names_the_cause(load, config, words):
    with pytest.raises(UsageError) as error:
        load(config)
    assert words in str(error.value)


def test_the_example_config_is_valid():
    settings = load_settings(str(Path(__file__).parents[3] / "conf/decant.toml"), {})
    assert settings.columns.policies()["referrer"].on_undecodable == "keep"


@pytest.mark.parametrize(
    ("limit", "rows", "most"),
    [
        (None, 0, 0),
        (None, 1, 0),
        (None, 299, 298),
        (None, 300, 15),
        ("5%", 40, 2),
        ("0.7%", 1000, 7),
        (0, 9, 0),
        ("3", 9, 3),
    ],
)
def test_the_reject_limit(limit, rows, most):
    assert RejectLimit.parse(limit).allows(rows, most)
    assert not RejectLimit.parse(limit).allows(rows, most + 1)
