"""The summary as one self-contained HTML page."""

from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from decant.jobs.reporting.summary import Summary
from decant.jobs.reporting.terminal import headline, printable


def render_report(summary: Summary) -> str:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"printable": printable, "grouped": "{:,}".format}
    template = environment.from_string(files(__package__).joinpath("report.html").read_text(encoding="utf-8"))
    return template.render(summary=summary, headline=headline(summary))
