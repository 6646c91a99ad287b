"""Verify, rebuild, ten million records, and queries among ten million facts."""

import json
import time

from benchmarks import report
from benchmarks.report import spread
from benchmarks.rig import HOME, Rig
from benchmarks.workloads import WORKLOADS
from devstats.prices import look_up
from devstats.prices.search import Catalogue
from devstats.sandbox import lifecycle, processes, rest

TABLE = "$db.dim_property_object"


def _row(name, rig, sample):
    rate = rig.records / sample.seconds / 1000
    return [name, f"{sample.seconds:.1f}", f"{rate:.0f}", f"{sample.megabytes:.0f}"]


def verify():
    """One deleted row, one old Version and one changed price among 500,000 objects."""
    rig = Rig(WORKLOADS["objects_500k"])
    baseline, backfill = rig.load("operator"), rig.load("command_line")
    ids = rig.sql(
        f"SELECT Id FROM {TABLE} FINAL WHERE SourceVersion = 2 ORDER BY cityHash64(Id) LIMIT 3"
    )
    rig.sql(
        f"""INSERT INTO {TABLE} SELECT * REPLACE (1 AS SourceVersion) FROM (
            SELECT * FROM {TABLE} FINAL WHERE Id = '{ids[1]}') SETTINGS async_insert = 0"""
    )
    for change in (
        f"DELETE WHERE Id = '{ids[0]}' OR (Id = '{ids[1]}' AND SourceVersion = 2)",
        f"UPDATE Price = Price + 0.01 WHERE Id = '{ids[2]}'",
    ):
        rig.sql(f"ALTER TABLE {TABLE} {change} SETTINGS mutations_sync = 2")
    first = rig.command("verify", "PropertyObject", "--json", expect=1)
    found = {example["id"]: example["kind"] for example in json.loads(first.output)[0]["examples"]}
    repair = rig.command("verify", "PropertyObject", "--repair", "--json")
    second = rig.command("verify", "PropertyObject")
    assert found == dict(zip(ids, ("missing", "stale", "damaged"), strict=True)), found
    assert json.loads(repair.output)[0]["repaired"] == 3
    rig.check("repair")
    rebuilt = rig.command("rebuild", "PropertyObject")
    rig.check("rebuild")
    steps = {
        "the baseline's load": baseline,
        "backfill": backfill,
        "verify: finds the three by Id": first,
        "verify --repair: writes 3 rows": repair,
        "verify: clean": second,
        "rebuild": rebuilt,
    }
    rows = [_row(name, rig, sample) for name, sample in steps.items()]
    report.table("Verify: 500,000 objects", ["Command", "Seconds", "Thousand/s", "Peak MB"], rows)


def ten_million():
    rig = Rig(WORKLOADS["catalogue_10m"])
    rows = [_row("backfill", rig, rig.load("command_line"))]
    assert rig.sql("SELECT count() FROM $db.troubles") == ["0"], "too many parts"
    rows.append(_row("verify", rig, rig.command("verify", "PropertyObject")))
    rows.append(_row("rebuild", rig, rig.command("rebuild", "PropertyObject")))
    rig.check("rebuild")
    report.table("Ten million records", ["Command", "Seconds", "Thousand/s", "Peak MB"], rows)


def queries():
    rig = Rig(WORKLOADS["prices_10m"])
    load = rig.load("command_line")
    report.table(
        "Ten million facts",
        ["Command", "Seconds", "Thousand/s", "Peak MB"],
        [_row("consume prices", rig, load)],
    )
    rig.publish_dimensions()
    rig.command("backfill")
    measure_queries(rig)
    measure_page(rig)


def measure_queries(rig):
    catalogue, database = rig.workload.catalogue, rig.servers.clickhouse
    objects = [catalogue.id("PropertyObject", number * 997) for number in range(21)]
    projects = [catalogue.id("Project", number * 97) for number in range(9)]
    names = [f"Речной {lap} корпус 3{flat}" for lap in range(20, 29) for flat in ("", " кв 17")]

    def view(sql):
        return lambda id_: rig.sql(f"SELECT * FROM $db.{sql.format(id_)}")

    questions = {
        "An object in `price_history`": (
            view("price_history WHERE PropertyObjectId = '{}'"),
            objects,
        ),
        "An object in `current_price`": (
            view("current_price WHERE PropertyObjectId = '{}'"),
            objects,
        ),
        "A search for a building or a flat": (lambda text: Catalogue(database).search(text), names),
        "`project_price_index_of`": (view("project_price_index_of(id = '{}')"), projects),
        "`project_prices_as_of`": (
            view("project_prices_as_of(id = '{}', at = '2025-03-01')"),
            projects,
        ),
        "All that `devstats prices` shows of a project": (
            lambda id_: look_up(rig.servers, id_),
            projects,
        ),
        "`devstats status`, the first after the load": (lambda _: rig.command("status"), [None]),
        "`devstats status` from then on": (lambda _: rig.command("status"), range(5)),
    }
    rows = [
        [name, spread([_milliseconds(ask, one) for one in subjects])]
        for name, (ask, subjects) in questions.items()
    ]
    report.table("Queries among them", ["Query", "Milliseconds"], rows)


def measure_page(rig):
    lifecycle.start_airflow(HOME, rig.variables | {"DEVSTATS_WATCHDOG_SECONDS": "86400"})
    api, id_of = rest.AirflowApi(HOME.addresses), rig.workload.catalogue.id
    time.sleep(8)  # The DAG files are still being parsed.
    paths = {
        "Status": [""] * 3,
        "Search": [f"search?q=Речной {lap}" for lap in (21, 22, 23)],
        **{
            f"One {level}": [f"prices/{id_of(level, 7 * n)}" for n in (1, 2, 3)]
            for level in ("Developer", "Project", "Building", "PropertyObject")
        },
        "A project's CSV": [f"prices/{id_of('Project', n)}/csv" for n in (1, 2, 3)],
        "Dead letters": ["dead-letters"] * 3,
        "Missing ids": ["missing/Building"] * 3,
    }
    rows = [
        [name, spread([_milliseconds(api.page, path) for path in some])]
        for name, some in paths.items()
    ]
    processes.stop(HOME, "airflow")
    report.table("The page among them", ["Page", "Milliseconds"], rows)


def _milliseconds(ask, subject):
    began = time.perf_counter()
    assert ask(subject)
    return (time.perf_counter() - began) * 1000
