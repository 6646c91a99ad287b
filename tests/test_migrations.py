import re

import pytest

from devstats.backfill import BackfillFailed
from devstats.clickhouse import migrations, schema
from devstats.contracts.streams import STREAMS, named
from devstats.errors import BadUsage, Fatal
from devstats.migrate import migrate
from tests.support.samples import snapshot

GUARDED = "ReplacingMergeTree(SourceVersion)"
DURABLE = "SETTINGS fsync_after_insert = 1"


def test_the_tables_have_exactly_the_contracts_columns(site):
    for stream in STREAMS:
        found = site.column(f"DESCRIBE $db.{stream.table}")
        assert sorted(found) == sorted(stream.columns)
        assert schema.checked_table_id(site.servers.clickhouse, stream)


def test_a_second_migrate_does_nothing_and_a_dropped_table_comes_back(site):
    site.publish([snapshot(1)])
    site.backfill()
    assert migrate(site.servers) == []
    site.sql("DROP TABLE $db.dim_layout")

    assert migrate(site.servers) == list(migrations.scripts())
    assert (site.rows("Layout"), site.versions()) == ([], {1: 1})


def test_only_pending_migrations_run(site, monkeypatch):
    later = {"0099_note": "ALTER TABLE $db.dim_layout $on_cluster ADD COLUMN IF NOT EXISTS N Int8;"}
    scripts = migrations.scripts() | later
    monkeypatch.setattr(migrations, "scripts", lambda: scripts)
    assert migrate(site.servers) == ["0099_note"]
    assert "N" in site.column("DESCRIBE $db.dim_layout")


def test_a_foreign_table_is_left_alone_and_its_advice_works(site):
    site.sql(
        """CREATE OR REPLACE TABLE $db.dim_developer (Id UUID, UpsertedAt DateTime, Name String)
           ENGINE = ReplacingMergeTree(UpsertedAt) ORDER BY Id"""
    )
    before = site.column("SHOW CREATE TABLE $db.dim_developer")
    with pytest.raises(Fatal) as refusal:
        migrate(site.servers)

    assert "the engine is not ReplacingMergeTree(SourceVersion)" in str(refusal.value)
    assert "column SourceVersion is missing" in str(refusal.value)
    assert site.column("SHOW CREATE TABLE $db.dim_developer") == before
    site.sql(re.search(r"RENAME TABLE [^;]+", str(refusal.value))[0])
    assert migrate(site.servers)


@pytest.mark.parametrize(
    ("engine", "fault"),
    [
        (f"ReplacingMergeTree ORDER BY Id {DURABLE}", "the engine is not"),
        (f"MergeTree ORDER BY Id {DURABLE}", "the engine is not"),
        (f"{GUARDED} ORDER BY (Id, UpsertedAt) {DURABLE}", "ordered by"),
        (
            f"{GUARDED} PARTITION BY toYear(UpsertedAt) ORDER BY Id {DURABLE}",
            "partitioned",
        ),
        (
            f"{GUARDED} ORDER BY Id TTL toDate(UpsertedAt) + 9 {DURABLE}",
            "TTL",
        ),
        ("ReplacingMergeTree(SourceVersion) ORDER BY Id SETTINGS fsync_after_insert = 0", "fsync"),
    ],
)
def test_an_engine_that_would_break_the_promise_stops_the_run(site, engine, fault):
    table = "$db.dim_property_object"
    site.sql(f"CREATE OR REPLACE TABLE {table} AS {table} ENGINE = {engine}")
    site.publish([snapshot(1)])
    with pytest.raises(BackfillFailed, match=fault):
        site.backfill()
    assert site.column("SELECT count() FROM $db.dim_property_object") == [0]


@pytest.mark.parametrize(
    ("stream", "engine", "fit"),
    [
        (
            "Layout",
            "ReplicatedReplacingMergeTree('/t/{uuid}/{shard}', '{replica}', SourceVersion)",
            True,
        ),
        (
            "Layout",
            "SharedReplacingMergeTree('/t/{uuid}/{shard}', '{replica}', SourceVersion)",
            True,
        ),
        ("prices", "ReplicatedReplacingMergeTree('/t/{uuid}/{shard}', '{replica}')", True),
        ("Layout", "ReplicatedReplacingMergeTree('/t/{uuid}/{shard}', '{replica}')", False),
        ("Layout", "SharedReplacingMergeTree('/t', '{replica}', SourceVersion, IsDeleted)", False),
        ("Layout", "Distributed('c', 'd', 't')", False),
    ],
)
def test_replicated_and_shared_engines_are_judged_alike(stream, engine, fit):
    """By their text: the embedded engine cannot run them."""
    key = ", ".join(named(stream).key)
    settings = "" if engine.startswith("Shared") else DURABLE
    table = schema.Table("t", "", "", f"{engine} ORDER BY ({key}) {settings}", key, "")
    assert (schema.engine_faults(named(stream), table) == []) is fit


def test_cluster_ddl_is_replicated_and_the_server_parses_it(site):
    statements = [sql for script in migrations.statements("db", "main").values() for sql in script]
    for statement in statements:
        if not statement.startswith("INSERT"):
            sql = "SELECT formatQuerySingleLine({sql:String}) AS text"
            [parsed] = site.servers.clickhouse.select(dict, sql, sql=statement)
            assert "ON CLUSTER main" in parsed["text"]
            assert ("CREATE TABLE" in statement) == ("ENGINE = Replicated" in statement)
    with pytest.raises(BadUsage):
        migrations.statements("db", "x'; DROP")


def test_the_printed_sql_makes_a_working_schema(site):
    site.sql("DROP DATABASE $db SYNC")
    for statement in site.cli("migrate", "--print", clickhouse_url="").stdout.split(";\n")[:-1]:
        site.sql(statement)
    assert migrate(site.servers) == []
