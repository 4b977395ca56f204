"""The summary as one self-contained HTML page."""

from importlib.resources import files
from itertools import cycle

from jinja2 import Environment, StrictUndefined

from decant.jobs.reporting.summary import Summary
from decant.jobs.reporting.terminal import headline, printable

_CHARSET_COLOURS = {"utf-8": "#2f7fd5", "gbk": "#22a07a"}
_OTHER_COLOURS = ("#9466cc", "#5fc4d8", "#5b4b9e")
_REASON_COLOURS = ("#f0a030", "#d5482f", "#8f2418", "#e67fa8", "#a8742a")


def render_report(summary: Summary) -> str:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"printable": printable, "grouped": "{:,}".format}
    template = environment.from_string(files(__package__).joinpath("report.html").read_text(encoding="utf-8"))
    return template.render(summary=summary, headline=headline(summary), kinds=_kinds(summary))


def _kinds(summary: Summary) -> dict[str, str]:
    """Each charset and reason of any partition, in the order of the plot's stacks, with its colour."""
    partitions = summary.partitions.values()
    charsets, reasons = (
        sorted({name for one in partitions for name in getattr(one, group)}) for group in ("charsets", "reasons")
    )
    own = {name: colour for name, colour in _CHARSET_COLOURS.items() if name in charsets}
    others = zip((name for name in charsets if name not in own), cycle(_OTHER_COLOURS))
    return own | dict(others) | dict(zip(reasons, cycle(_REASON_COLOURS)))
