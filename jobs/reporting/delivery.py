"""Write a run's summary and reports. Whatever happens to a run, its summary never shows an earlier one's success."""

from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress

from decant.jobs.errors import DecantError, UsageError, explained
from decant.jobs.publishing.destination import STATE_FOLDER
from decant.jobs.publishing.overlaps import enclosing
from decant.jobs.reporting.options import Reports
from decant.jobs.reporting.review_file import read_corrections, review_csv
from decant.jobs.reporting.summary import Status, Summary
from decant.jobs.rows.corrections import Corrections
from decant.jobs.rows.tally import Doubt
from decant.jobs.storage.access import Access, grant, restrict_folder
from decant.jobs.storage.partitions import Partition
from decant.jobs.storage.store import Store, is_hidden, parent_of


class Delivery:
    def __init__(self, store: Store, reports: Reports, summary: Summary) -> None:
        self._store, self.summary = store, summary
        paths = {
            "summary": reports.summary,
            "report": reports.report,
            "review": reports.review,
            "new config": reports.write_config,
        }
        self._paths = {role: store.qualified(path) for role, path in paths.items() if path}
        self._may_create, self.has_review, self.doubts = False, bool(reports.review), Counter[Doubt]()
        self.default_folder = ""  # The output folder, which keeps the summary if no file is named.
        self.access: Access | None = None  # For a summary that lies among private data, and quotes some of it.

    def check_paths(self, places: Mapping[str, Collection[str]]) -> None:
        """A report may lie among the data only under a name that readers skip, such as `_summary.json`."""
        self._may_create = False
        for role, path in self._paths.items():
            for other_role, theirs in [*places.items(), *((r, [p]) for r, p in self._paths.items() if r != role)]:
                place = enclosing(path, theirs) or next((one for one in theirs if enclosing(one, [path])), "")
                if place and not (
                    path.startswith(f"{place}/") and any(map(is_hidden, path.removeprefix(place).split("/")))
                ):
                    raise UsageError(f"The {other_role} ({place}) and the {role} ({path}) overlap. Move the {role}.")
            if (entry := self._store.entry(path)) and entry.is_folder:
                raise UsageError(f"The {role} must be a file, and {path} is a folder.")
            if entry and self._store.read(path, most_bytes=3) in (b"PAR", b"ORC"):
                raise UsageError(f"The {role} would overwrite the data in {path}. Name another file.")
        self._may_create = True

    def begin(self) -> None:
        """In case this run is killed."""
        self._replace_earlier(may_create=False)
        self._earlier_review()  # Refuses now a file that it could not keep.

    def fail(self, error: DecantError) -> None:
        self.summary.fail(error)
        with suppress(Exception):  # The first error is the one to report.
            self._replace_earlier(may_create=self._may_create and "summary" in self._paths)

    def finish(self) -> None:
        summary = self.summary
        try:
            if path := self._paths.get("report"):
                from decant.jobs.reporting.report import render_report

                self._store.write(path, render_report(summary).encode())
            if path := self._paths.get("review"):
                listed = [name for column in summary.columns.values() for name in column.options.get("charsets", ())]
                self._store.write(path, review_csv(self.doubts, listed, self._earlier_review()))
            if summary.config and (path := self._paths.get("new config")):
                self._store.write(path, summary.config.encode())
            if path := self._summary_path():
                self._write_summary(path)
        except Exception as error:
            done = "The rows were published, but" if summary.status is Status.PUBLISHED else "The run ended, but"
            raise DecantError(f"{done} its summary or report could not be written: {explained(error)}") from error

    def _earlier_review(self) -> Corrections | None:
        """What a person has filled in is never overwritten."""
        entry = self._store.entry(self._paths["review"]) if self.has_review else None
        return read_corrections(self._store.read(entry.path), entry.path) if entry and entry.size else None

    def _replace_earlier(self, *, may_create: bool) -> None:
        if not (path := self._summary_path()):
            return
        if (
            self.summary.replaces(self._store.read(path, most_bytes=1 << 24))
            if self._store.exists(path)
            else may_create
        ):
            self._write_summary(path)

    def _write_summary(self, path: str) -> None:
        if access := self.access if "summary" not in self._paths else None:
            restrict_folder(self._store, parent_of(path), access)
        self._store.write(path, self.summary.encoded())
        if access:
            grant(self._store, path, access)

    def _summary_path(self) -> str:
        summary = self.summary
        if "summary" in self._paths or not self.default_folder:
            return self._paths.get("summary", "")
        name = "-".join([summary.command, *filter(None, Partition.of(summary.partition).folder.split("/"))])
        return f"{self.default_folder}/{STATE_FOLDER}/summaries/{name}.json"
