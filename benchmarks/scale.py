"""Verify, ten million records, and queries among ten million facts."""

import json
import time

from benchmarks import report
from benchmarks.report import spread
from benchmarks.rig import Rig
from benchmarks.workloads import WORKLOADS

TABLE = "$db.dim_property_object"


def _row(name, rig, sample):
    rate = rig.records / sample.seconds / 1000
    return [name, f"{sample.seconds:.1f}", f"{rate:.0f}", f"{sample.megabytes:.0f}"]


def verify():
    """One deleted row, one old Version and one changed price among 500,000 objects."""
    rig = Rig(WORKLOADS["objects_500k"])
    backfill = rig.load("command_line")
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
    steps = {
        "backfill": backfill,
        "verify: finds the three by Id": first,
        "verify --repair: writes 3 rows": repair,
        "verify: clean": second,
    }
    rows = [_row(name, rig, sample) for name, sample in steps.items()]
    report.table("Verify: 500,000 objects", ["Command", "Seconds", "Thousand/s", "Peak MB"], rows)


def ten_million():
    rig = Rig(WORKLOADS["catalogue_10m"])
    rows = [_row("backfill", rig, rig.load("command_line"))]
    assert rig.sql("SELECT count() FROM $db.troubles") == ["0"], "too many parts"
    rows.append(_row("verify", rig, rig.command("verify", "PropertyObject")))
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


def measure_queries(rig):
    objects = [rig.workload.catalogue.id("PropertyObject", number * 997) for number in range(21)]
    rows = []
    for view in ("price_history", "current_price"):
        milliseconds, scanned = [], []
        for object_id in objects:
            sql = f"SELECT * FROM $db.{view} WHERE PropertyObjectId = '{object_id}' FORMAT JSON"
            began = time.perf_counter()
            answer = rig.answer(f"{sql} SETTINGS output_format_write_statistics = 1")
            milliseconds.append((time.perf_counter() - began) * 1000)
            assert json.loads(answer)["rows"] > 0
            scanned.append(json.loads(answer)["statistics"]["rows_read"])
        rows.append([f"One object in `{view}`", spread(milliseconds), spread(scanned)])
    status = [rig.command("status").seconds * 1000 for _ in range(3)]
    rows.append(["`devstats status`", spread(status), "all"])
    report.table("Queries among them", ["Query", "Milliseconds", "Rows read"], rows)
