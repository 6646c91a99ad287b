import pytest

from devstats.clickhouse import catalog, ddl
from devstats.errors import Fatal, Unfit
from tests.support.samples import named

DURABLE = "SETTINGS fsync_after_insert = 1"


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
        (
            "prices",
            "ReplicatedReplacingMergeTree('/t/{uuid}/{shard}', '{replica}', Precedence)",
            True,
        ),
        ("Layout", "ReplicatedReplacingMergeTree('/t/{uuid}/{shard}', '{replica}')", False),
        ("Layout", "SharedReplacingMergeTree('/t', '{replica}', SourceVersion, IsDeleted)", False),
        ("Layout", "Distributed('c', 'd', 't')", False),
    ],
)
def test_replicated_and_shared_engines_are_judged_alike(stream, engine, fit):
    """By their text: the embedded engine cannot run them."""
    key = ", ".join(named(stream).kind.key)
    settings = "" if engine.startswith("Shared") else DURABLE
    table = catalog.Table("t", "", "", f"{engine} ORDER BY ({key}) {settings}", key, "")
    assert (catalog.engine_faults(named(stream), table) == []) is fit


def a_catalog(engine, uuid="1"):
    stream = named("Layout")
    columns = {name: stream.sql_type(column) for name, column in stream.columns.items()}
    full = f"ReplacingMergeTree(SourceVersion) ORDER BY Id {DURABLE}"
    table = catalog.Table(stream.table, uuid, "devstats", full, "Id", columns=columns)
    return catalog.Catalog("db", engine, "server", {table.name: table})


def test_a_database_that_cannot_keep_the_promise_is_refused():
    assert a_catalog("Atomic").fit_table(named("Layout"))
    with pytest.raises(Unfit, match="not replicated"):
        a_catalog("Replicated").fit_table(named("Layout"))
    with pytest.raises(Fatal, match="no UUID"):
        a_catalog("Ordinary", catalog.ZERO_UUID).fit_table(named("Layout"))


def test_a_replicated_database_gets_replicated_tables_and_no_on_cluster():
    sql = ddl.Dialect("db", "main", is_replicated_database=True).word(
        ddl.create_table(named("Layout"), "t")
    )
    assert ("ReplicatedReplacingMergeTree" in sql, "ON CLUSTER" in sql) == (True, False)
