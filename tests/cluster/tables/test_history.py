"""The tests of tables with a history, which `make test` runs on Hive tables only."""

from tests.jobs.publishing.test_format_1_tables import *  # noqa: F403
from tests.jobs.publishing.test_table_history import *  # noqa: F403
