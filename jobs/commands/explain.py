"""`decant explain`: how one value is decoded, without Spark."""

from collections.abc import Iterator

from decant.jobs.reporting.terminal import show, table
from decant.jobs.rows.policy import Columns, Policy
from decant.udfs.explain import Explanation, explain

_DECOYS_SHOWN = 3


def explain_value(value: str, columns: Columns) -> None:
    # A shell hands over bytes that are not UTF-8 as surrogates.
    original = value.encode("utf-8", "surrogateescape")
    is_text = original.decode("utf-8", "replace") == value
    options = Policy.of(**columns.keywords_for(columns.names[0] if len(columns.names) == 1 else "")).options
    show(_lines(explain(value if is_text else original, options)))


def _lines(explanation: Explanation) -> Iterator[str]:
    for step in explanation.steps:
        yield f"Layer {step.layer}, {step.kind}{step.place and f' in {step.place}'}: {step.source}"
        if step.data:
            yield f"  bytes: {step.data.hex(' ').upper()}"
        listed = [reading for reading in step.readings if reading.listed]
        decoys = [reading for reading in step.readings if not reading.listed and not reading.problem]
        rows = [
            [
                "*" if reading.chosen else "",
                reading.charset + ("" if reading.listed else " (not listed)"),
                "" if reading.problem else f"{reading.cost:.0f}",
                reading.problem or reading.text,
            ]
            for reading in listed + decoys[:_DECOYS_SHOWN]
        ]
        if rows:
            yield from table([["", "charset", "cost", "reading"], *rows], right_aligned={2})
        yield f"  {step.why}"
        yield ""
    if explanation.reason:
        yield f"Quarantined as {explanation.reason}: {explanation.detail}"
    else:
        yield f"Result: {'null' if explanation.text is None else explanation.text}"
        yield explanation.summary
