import re

import pytest

from devstats.backfill import BackfillFailed
from devstats.clickhouse import catalog, migrations
from devstats.contracts.streams import STREAMS
from devstats.errors import BadUsage, Fatal
from devstats.migrate import migrate, statements
from tests.support.samples import snapshot

GUARDED = "ReplacingMergeTree(SourceVersion)"
DURABLE = "SETTINGS fsync_after_insert = 1"


def test_the_tables_have_exactly_the_contracts_columns(site):
    for stream in STREAMS:
        found = site.column(f"DESCRIBE $db.{stream.table}")
        assert set(found) - {"Precedence", "StoredAt"} == stream.columns.keys()
        assert catalog.read(site.servers.clickhouse).fit_table(stream)


def test_a_second_migrate_does_nothing_and_a_dropped_table_comes_back(site):
    site.publish([snapshot(1)])
    site.backfill()
    assert migrate(site.servers) == []
    site.sql("DROP TABLE $db.dim_layout")

    assert migrate(site.servers) == ["dim_layout"]
    assert (site.rows("Layout"), site.versions()) == ([], {1: 1})


def test_only_pending_migrations_run(site, monkeypatch):
    later = {"0099_note": "ALTER TABLE $db.dim_layout $on_cluster ADD COLUMN IF NOT EXISTS N Int8;"}
    scripts = migrations.scripts() | later
    monkeypatch.setattr(migrations, "scripts", lambda: scripts)
    assert migrate(site.servers) == ["0099_note"]
    assert "N" in site.column("DESCRIBE $db.dim_layout")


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


def test_cluster_ddl_is_replicated_and_the_server_parses_it(site):
    for statement in [sql for script in statements("db", "main").values() for sql in script]:
        if not statement.startswith("INSERT"):
            sql = "SELECT formatQuerySingleLine({sql:String}) AS text"
            [parsed] = site.servers.clickhouse.select(dict, sql, sql=statement)
            assert "ON CLUSTER main" in parsed["text"]
            assert ("CREATE TABLE" in statement) == ("ENGINE = Replicated" in statement)
    with pytest.raises(BadUsage):
        statements("db", "x'; DROP")


def test_the_printed_sql_makes_a_working_schema(site):
    site.sql("DROP DATABASE $db SYNC")
    for statement in site.cli("migrate", "--print", clickhouse_url="").stdout.split(";\n")[:-1]:
        site.sql(statement)
    assert migrate(site.servers) == []


def test_a_migration_that_adds_a_table_leaves_the_views_alone(site, proxy, monkeypatch):
    added = "CREATE TABLE IF NOT EXISTS $db.added $on_cluster (N Int8) ENGINE = Memory $ours;"
    scripts = migrations.scripts() | {"0099_added": added}
    monkeypatch.setattr(migrations, "scripts", lambda: scripts)
    assert migrate(site.connect(clickhouse=proxy.url)) == ["0099_added"]

    site.sql("DROP TABLE $db.troubles")
    assert migrate(site.connect(clickhouse=proxy.url)) == list(scripts)
    assert not any(b"VIEW" in statement for statement in proxy.statements)


def test_another_table_under_one_of_our_names_stops_all_and_the_advice_works(site):
    site.sql("CREATE OR REPLACE TABLE $db.removals (N Int8) ENGINE = Memory")
    with pytest.raises(Fatal, match="did not create") as refusal:
        migrate(site.servers)
    site.sql(re.search(r"RENAME TABLE [^;]+", str(refusal.value))[0])
    assert migrate(site.servers) == ["0003_mapping"]


@pytest.mark.current_engine
def test_an_ordinary_database_is_refused_before_anything_is_made(site):
    site.sql("DROP DATABASE $db SYNC")
    create = site.servers.clickhouse.qualify("CREATE DATABASE $db ENGINE = Ordinary")
    site.servers.clickhouse.call(
        lambda c: c.command(create, settings={"allow_deprecated_database_ordinary": 1})
    )
    assert "Use an Atomic database" in site.cli("migrate", exits=1).stderr
    assert site.column("SHOW TABLES FROM $db") == []
