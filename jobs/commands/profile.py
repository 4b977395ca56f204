"""`decant profile`: decode without writing, and propose a config."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import msgspec

from decant.jobs.commands.run import Run
from decant.jobs.errors import UsageError
from decant.jobs.publishing.outputs import open_input
from decant.jobs.reporting.summary import ColumnSummary, Status, Summary
from decant.jobs.routes.choice import Router
from decant.jobs.rows.policy import Columns
from decant.jobs.rows.targets import Target, Treatment, text_leaves
from decant.jobs.sources.inputs import Origin
from decant.jobs.sources.options import Input
from decant.jobs.sources.selection import Selection

# A charset is worth adding once it explains this share of a column's values that are not plain.
_WORTHWHILE_SHARE = 0.005
# Stored mojibake is worth repairing above this share of the values, which is ten times the limit on false repairs.
_GARBLED_SHARE = 0.0005
_CHANCE_COUNT = 2  # So few values may be misjudged in any column, unless it is very small.
# Any other setting that was given goes into the config, so that a config can be profiled and written back.
_NOT_CARRIED = ("columns", "column", "partition", "sample", "summary", "report", "review", "write_config", "verbose")


def profile(run: Run, given: Input, columns: Columns, settings: Mapping[str, Any]) -> None:
    origin, summary = Origin(run.store, given), run.summary
    summary.input, scope = origin.name, origin.scope(run.scope, run.ranges)
    source = open_input(run.store, origin, scope, Selection(run.ranges), columns, settings.get("staging", ""))
    run.delivery.check_paths({"input": origin.places | source.places})
    everything = [leaf.name for leaf in text_leaves(source.schema) if leaf.column not in source.partition_columns]
    if not everything:
        raise UsageError(f"The input {source.name} has no text columns, so there is nothing to decode.")
    targets, router = (
        source.targets(replace(columns, names=columns.names or everything)),
        Router(run.store, run.options.route),
    )
    run.count(router.tally(source, run.equipped(targets), run.options.sample), targets, router)
    summary.status = Status.DRY_RUN
    affected = [
        target
        for target in targets
        if target.treatment is Treatment.DECODE
        and _is_affected(summary.columns[target.name], target, source.is_raw_log)
    ]
    summary.config = _config(settings, columns, affected, summary) if affected or columns.extractions else ""


def _is_affected(column: ColumnSummary, target: Target, is_raw_log: bool) -> bool:
    encoded, undecodable = sum(column.charsets.values()), sum(column.reasons.values())
    if target.is_text or is_raw_log:
        return encoded + undecodable > 0 or _is_garbled(column)
    # A binary column that mostly fits no charset holds something other than text, such as hashes or images.
    unlisted = sum(column.likely_charsets.values())
    return encoded > 0 and column.plain + encoded + unlisted > 9 * (undecodable - unlisted)


def _is_garbled(column: ColumnSummary) -> bool:
    return _is_beyond_chance(column.garbled, column.plain + sum(column.charsets.values()), _GARBLED_SHARE)


def _is_beyond_chance(count: int, values: int, share: float) -> bool:
    return count > max(share * values, min(_CHANCE_COUNT, values / 100))


def _config(settings: Mapping[str, Any], columns: Columns, affected: list[Target], summary: Summary) -> str:
    """It never sets `plus`: several encoders may feed a column, and no sample shows that only one does."""
    config = {name: value for name, value in settings.items() if value != {} and name not in _NOT_CARRIED}
    config["columns"] = [target.name for target in affected]
    config["column"] = {}
    for target in affected:
        column, options = summary.columns[target.name], target.policy.options
        section = {
            name: value for name, value in columns.keywords_for(target.name).items() if config.get(name) != value
        }
        if _is_garbled(column):
            section["repair"] = "all"
        not_plain = sum(column.charsets.values()) + sum(column.reasons.values())
        # The commonest only: the others are often the same text, mistaken for a neighbouring charset.
        likely = Counter(column.likely_charsets)
        worthwhile = [
            name
            for name, count in likely.most_common()
            if count >= likely.total() / 4 and _is_beyond_chance(count, not_plain, _WORTHWHILE_SHARE)
        ]
        if worthwhile:
            section["charsets"] = [*options.charsets, *worthwhile]
        if section:
            config["column"][target.name] = section
    for name in (one.name for one in columns.extractions if one.name in columns.sections):
        config["column"][name] = columns.sections[name]
    if not config["column"]:
        del config["column"]
    return msgspec.toml.encode(config).decode()
