"""A database of tables of one kind, for tests that hold on every kind."""

import uuid

import pytest

STORAGE = {"hive": "STORED AS PARQUET", "orc": "STORED AS ORC", "spark": "USING parquet"}


def only(*kinds):
    return pytest.mark.parametrize("db", kinds, indirect=True)


class Database:
    """In statements and commands, `@` stands for the database's name and a dot."""

    def __init__(self, spark, decant, kind):
        self.spark, self._decant, self.kind = spark, decant, kind
        self.name = f"{'ice.' * (kind == 'iceberg')}db_{uuid.uuid4().hex}"
        spark.sql(f"CREATE NAMESPACE {self.name}")
        spark.conf.set("hive.exec.dynamic.partition.mode", "nonstrict")

    def sql(self, statement):
        return sorted(map(tuple, self.spark.sql(statement.replace("@", f"{self.name}.")).collect()), key=repr)

    def create(self, table, columns, clauses=""):
        self.sql(f"CREATE TABLE @{table} ({columns}) {STORAGE.get(self.kind, f'USING {self.kind}')} {clauses}")

    def drop_partition(self, table, condition):
        is_committing = self.kind in ("delta", "iceberg")
        self.sql(
            f"DELETE FROM @{table} WHERE {condition}"
            if is_committing
            else f"ALTER TABLE @{table} DROP IF EXISTS PARTITION ({condition})"
        )

    def ids(self, table):
        return sorted(row[0] for row in self.sql(f"SELECT id FROM @{table}"))

    def details(self, table):
        return {name: value for name, value, _ in self.sql(f"DESCRIBE EXTENDED @{table}")}

    def clean(self, flags="", expect=0):
        return self._run(f"clean --input table:@raw --columns item {flags}", expect)

    def replay(self, flags="", expect=0):
        return self._run(f"replay --charsets utf-8,gbk,big5 {flags}", expect)

    def _run(self, command, expect):
        command += " --output table:@clean --quarantine table:@bad"
        return self._decant(command.replace("@", f"{self.name}."), expect=expect)
