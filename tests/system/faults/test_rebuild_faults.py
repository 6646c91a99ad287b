"""A rebuild and its undo are killed at each of their steps."""

import itertools
import re

from devstats.migrate import migrate
from tests.support.samples import guid, snapshot
from tests.system.faults import worker

CHANGES_SOMETHING = (
    rb"^(EXCHANGE|DROP|CREATE TABLE|ALTER|INSERT INTO "
    rb"\S+\.(dim|rebuilds|mappings))|^CREATE OR REPLACE VIEW \S+\.current_price"
)
MAPPING = "[PropertyObject.columns]\nRooms = { type = 'int' }\nFloor = { type = 'text' }"


def run(site, arguments, proxy=None, kill_at=None):
    """True if it finished. With `kill_at`, it is killed once that statement has been applied."""
    steps = itertools.count()

    def count(forward, body):
        answer = forward()
        if re.search(CHANGES_SOMETHING, body) and next(steps) == kill_at:
            process.kill()
        return answer

    environment = site.environment(clickhouse_url=proxy.url) if proxy else site.environment()
    if proxy:
        proxy.always = count
    process = worker.start(arguments, environment, log := site.home.path / "rebuild.log")
    process.join(90)
    assert process.exitcode <= 0, log.read_text()
    # Stands in for the 20 s after which a dead process's claim lapses.
    site.sql("TRUNCATE TABLE $db.lease_claims")
    return process.exitcode == 0


def test_the_table_in_use_is_whole_after_a_kill_at_any_step_and_a_second_run_finishes(site, proxy):
    site.publish([snapshot(n, 2, Rooms=n) for n in range(1, 7)], partition=0)
    site.backfill()
    site.expire(0, before=2)
    site.sql(f"INSERT INTO $db.dim_property_object (Id, SourceVersion) VALUES ('{guid(9)}', 1)")
    whole, before = site.versions(), site.rows()
    rebuild = ["rebuild", "PropertyObject", "--mapping", site.mapping_file(MAPPING)]
    undo = ["rebuild", "PropertyObject", "--undo"]

    def killed_and_finished(arguments, step):
        was_killed = not run(site, arguments, proxy, step)
        assert site.versions() == whole
        assert site.column("SELECT count(Floor) FROM $db.property_object_hierarchy") == [6]
        if was_killed:
            run(site, arguments)
        assert (site.versions(), migrate(site.servers)) == (whole, [])
        return was_killed

    for step in itertools.count():
        was_killed = killed_and_finished(rebuild, step)
        assert [row["Rooms"] for row in site.rows()] == [1, 2, 3, 4, 5, 6, None]
        killed_and_finished(undo, step)
        if "Rooms" in site.rows()[0]:
            # It was killed after its last step, so the second run was a rebuild of its own.
            break
        assert site.rows() == before
        assert was_killed
    assert step > 10
    assert sum(statement.startswith(b"EXCHANGE") for statement in proxy.statements) > 2


def test_an_exchange_whose_answer_is_lost_is_not_made_twice(site, proxy):
    site.publish([snapshot(1)])
    lost = proxy.once(lambda forward: forward() and None, on=rb"^EXCHANGE")
    assert run(site, ["rebuild", "PropertyObject"], proxy)
    assert (lost.is_set(), site.versions()) == (True, {1: 1})
