"""A rebuild of half a million objects under live traffic: `make large`."""

import time

from devstats.rebuild import rebuild, undo
from devstats.verify import verify
from tests.integration.test_rebuild import OBJECTS, TABLE, fates, forge, repeating
from tests.support.samples import snapshot
from tests.support.waiting import until

SIZE, FALSE_VERSIONS, FALSE_IDS = 500_000, range(2, 32), range(900_001, 900_051)


def test_false_rows_go_and_come_back_and_no_update_is_lost(site):
    for first in range(1, SIZE, 50_000):
        site.publish([snapshot(n) for n in range(first, first + 50_000)])
    site.backfill()
    for number in FALSE_VERSIONS:
        forge(site, number, 99, like=number)
    for number in FALSE_IDS:
        forge(site, number, 1)
    added_at = []

    def add():
        site.publish([snapshot(SIZE + len(added_at) + 1)])
        added_at.append(time.monotonic())

    def read():
        due = sum(at < time.monotonic() - 5 for at in added_at)
        sql = "SELECT count() FROM $db.property_object_hierarchy WHERE PropertyObjectId NOT IN "
        sql += "(SELECT Id FROM $db.false_ids)"
        assert site.column(sql)[0] >= SIZE + due

    def totals():
        return site.column(f"SELECT [count(), sum(SourceVersion)] FROM {TABLE} FINAL")[0]

    listed = ", ".join(f"'{snapshot(number)['Id']}'" for number in FALSE_IDS)
    site.sql(f"CREATE VIEW $db.false_ids AS SELECT toUUID(arrayJoin([{listed}])) AS Id")
    with site.consuming(), repeating(read, 0.5):
        with repeating(add, 0.1):
            [changes] = rebuild(site.servers, OBJECTS, drop_unlogged=True)
        assert (fates(changes)["lowered"], fates(changes)["dropped"]) == (30, 50)
        [verdict] = verify(site.servers, OBJECTS)
        assert verdict.is_clean
        assert totals() == [verdict.counts["equal"]] * 2 == [SIZE + len(added_at)] * 2

        with repeating(add, 0.1):
            undo(site.servers, OBJECTS)
        rows = SIZE + len(added_at) + 50
        until(lambda: totals() == [rows, rows + 30 * 98])
