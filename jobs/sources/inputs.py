"""Open a run's input, whether it is a path or a table."""

from decant.jobs.errors import UsageError
from decant.jobs.rows.policy import Columns
from decant.jobs.sources.folder import folder_source, list_input, refuse_unusable_path
from decant.jobs.sources.options import Input
from decant.jobs.sources.selection import Selection
from decant.jobs.sources.source import Source
from decant.jobs.sources.table import table_source
from decant.jobs.storage.catalog import PREFIX, Table
from decant.jobs.storage.partitions import Partition
from decant.jobs.storage.ranges import Ranges
from decant.jobs.storage.store import Store
from decant.udfs.suggest import did_you_mean


class Origin:
    """An input that is known to exist, and whose files have not been listed yet."""

    def __init__(self, store: Store, given: Input) -> None:
        self._store, self.given = store, given
        self.table = table = Table(store.spark, given.name) if given.name.startswith(PREFIX) else None
        self.name = table.label if table else store.qualified(given.name)
        if not table:
            refuse_unusable_path(store, self.name)
        elif not table.is_present:
            raise UsageError(f"The input {table.label} does not exist.{did_you_mean(table.name, table.neighbours())}")

    @property
    def places(self) -> set[str]:
        location = self.table.facts.location if self.table else ""
        return {self.name, self._store.qualified(location)} if location else {self.name}

    @property
    def provider(self) -> str:
        return self.table.facts.provider if self.table else ""

    def scope(self, given: Partition, ranges: Ranges) -> Partition:
        return self.table.scope(given, *ranges) if self.table else given

    def open(self, scope: Partition, selection: Selection, columns: Columns) -> Source:
        if self.table:
            return table_source(self._store, self.table, scope, selection)
        files, elsewhere = list_input(self._store, self.name, scope)
        source = folder_source(self._store, self.given, self.name, selection.files(files), columns)
        source.places = elsewhere
        return source
