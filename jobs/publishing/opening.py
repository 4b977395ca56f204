"""Find out what kind of destination a name stands for."""

from urllib.parse import quote

from decant.jobs.publishing.commits import CommitDestination
from decant.jobs.publishing.destination import OLD_STATE_FOLDER, Destination
from decant.jobs.publishing.folder import FolderDestination
from decant.jobs.publishing.hive import HiveDestination
from decant.jobs.publishing.table_fit import check_storage
from decant.jobs.storage.catalog import COMMITTING, PREFIX, Table
from decant.jobs.storage.store import Store


def open_destination(store: Store, name: str, staging: str, provider: str) -> Destination:
    """A missing table is created as Delta or Iceberg if `provider` is one of those."""
    if not name.startswith(PREFIX):
        return FolderDestination(store, store.qualified(name))
    table = Table(store.spark, name)
    return table_destination(store, table, table_state(state_root(store, staging), table), provider)


def table_destination(store: Store, table: Table, state: str, provider: str) -> Destination:
    if table.is_present:
        provider = table.facts.provider
        check_storage(store, table)
    else:
        table.check_database()  # Fails now, rather than at the end of the run, if the database is missing.
        provider = "iceberg" if table.is_in_iceberg_catalog() else provider
    return (
        CommitDestination(store, table, state, provider)
        if provider in COMMITTING
        else HiveDestination(store, table, state)
    )


def state_root(store: Store, staging: str) -> str:
    """Not in a table's own folder, which an overwrite or a vacuum would clear."""
    return store.qualified(staging or f"{store.spark.conf.get('spark.sql.warehouse.dir')}/{OLD_STATE_FOLDER}")


def table_state(root: str, table: Table) -> str:
    return f"{root}/{''.join(quote(c, safe='') if c.isascii() else c for c in table.name)}"
