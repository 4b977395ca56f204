from tests.jobs.commands.test_undo import test_undo_with_a_table_as_the_quarantine  # noqa: F401
from tests.support import BIG5, GBK


def test_ranges_and_new_only(db):
    db.create("raw", "id INT, item STRING, dt DATE", "PARTITIONED BY (dt)")
    rows = (f"({day}, '{GBK}', DATE'2027-01-0{day}'), ({-day}, '{BIG5}', DATE'2027-01-0{day}')" for day in (1, 2, 3))
    db.sql(f"INSERT INTO @raw VALUES {', '.join(rows)}")
    assert list(db.clean("--partition dt=2027-01-01..2027-01-02").summary["partitions"]) == [
        "dt=2027-01-01",
        "dt=2027-01-02",
    ]
    assert list(db.clean("--new-only").summary["partitions"]) == ["dt=2027-01-03"]
    db.replay("--partition dt=2027-01-02..2027-01-09")
    assert db.clean("--new-only").summary["status"] == "already_clean"
    db.sql("INSERT INTO @raw VALUES (4, 'late', DATE'2027-01-01')")
    assert db.clean("--new-only --dry-run").summary["rows_in"] == db.clean("--new-only").summary["rows_in"] == 3
    assert (db.ids("clean"), db.ids("bad")) == ([-3, -2, 1, 2, 3, 4], [-1])
