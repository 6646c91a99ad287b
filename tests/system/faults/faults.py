"""The faults. Each yields traps: a statement to wait for, and what to do when it comes."""

import re
import threading
import time

from tests.support import cluster
from tests.support.proxy import ROW_INSERT, body_limit, reply
from tests.support.waiting import until
from tests.system.faults.model import REFUSED_FROM, Model, is_good

# What the loader asks last before it commits.
TABLE_CHECK = rb"FROM system\.tables"
LETTER_INSERT = rb"INSERT INTO `\w+`\.dead_letters"


def _in_mid_run(arena, action):
    """At one of the first inserts, once those before it have gone through."""
    for _ in range(arena.dice.randrange(4)):
        yield ROW_INSERT, lambda forward: forward()
    yield ROW_INSERT, action


def _kill(arena):
    until(lambda: arena.process).kill()


def kill_before_the_insert(arena):
    return _in_mid_run(arena, lambda _: _kill(arena))


def kill_between_insert_and_commit(arena):
    return _in_mid_run(arena, lambda forward: forward() and _kill(arena))


def kill_during_the_commit(arena):
    """The commit is sent, and applied only after its sender has died."""
    if arena.job == "dlq":
        yield LETTER_INSERT, lambda forward: _kill(arena) or forward()
        return

    def kill_with_the_broker_frozen():
        with cluster.frozen(arena.site.home, "kafka"):
            is_frozen.set()
            time.sleep(0.5)
            _kill(arena)

    def freeze(forward):
        answer = forward()
        killer.start()
        is_frozen.wait()
        return answer

    def arm(forward):
        arena.proxy.once(freeze, TABLE_CHECK)
        arena.afterwards.append(lambda: is_frozen.wait(30) and killer.join())
        return forward()

    is_frozen, killer = threading.Event(), threading.Thread(target=kill_with_the_broker_frozen)
    yield ROW_INSERT, arm


def insert_applied_and_reply_lost(arena):
    # Twice, since the driver itself sends once more.
    yield from _in_mid_run(arena, lambda forward: forward() and None)
    yield ROW_INSERT, lambda forward: forward() and None


def reply_after_the_timeout(arena):
    def dawdle(forward):
        answer = forward()
        time.sleep(1.2)
        return answer

    return _in_mid_run(arena, dawdle)


def inserts_finish_out_of_order(arena):
    def overtaken(forward):
        # Past the timeout, the insert lands after its own retry and after later batches.
        time.sleep(delay)
        arena.check_commits()
        return forward()

    delay = arena.dice.choice([0.3, 1.6])
    yield ROW_INSERT, overtaken


def a_200_that_is_not_the_servers(arena):
    yield from _in_mid_run(arena, lambda _: reply(200))
    yield TABLE_CHECK, lambda _: reply(200, b"")


def a_body_limit_appears(arena):
    def limit(forward):
        # Above one row and below five, of snapshots and of facts.
        limited = body_limit(6100)
        arena.proxy.always = lambda send, body: (
            limited(send, body) if re.search(ROW_INSERT, body) else send()
        )
        return forward()

    return _in_mid_run(arena, limit)


def _meanwhile(name, harm):
    """A fault that does `harm` in mid-run, then lets the insert go on."""

    def fault(arena):
        return _in_mid_run(arena, lambda forward: harm(arena, forward))

    fault.__name__ = name
    return fault


def _frozen(server):
    def harm(arena, forward):
        with cluster.frozen(arena.site.home, server):
            time.sleep(1.5)
        return forward()

    return _meanwhile(f"{server}_frozen", harm)


def _killed(server):
    def harm(arena, forward):
        home = arena.site.home
        cluster.kill(
            home, arena.dice.choice(cluster.brokers(home)) if server == "kafka" else server
        )
        answer = forward()
        cluster.start(home)
        return answer

    return _meanwhile(f"{server}_killed_and_restarted", harm)


def _refusing(name, setting):
    def harm(arena, forward):
        forward()
        arena.site.alter(f"MODIFY SETTING {setting} = 1", arena.stream)
        answer = forward()
        assert answer[0] != 200
        time.sleep(0.3)
        arena.site.alter(f"RESET SETTING {setting}", arena.stream)
        return answer

    return _meanwhile(name, harm)


def _log_changed(change):
    def harm(arena, forward):
        change(arena)
        return forward()

    return _meanwhile(change.__name__, harm)


@_log_changed
def topic_recreated(arena):
    """Its producer then sends everything again, as it would have to."""
    arena.site.recreate_topic(arena.stream)
    arena.model.recreated()
    arena.publish([*arena.model.newest.values(), None])
    arena.afterwards.append(arena.catch_up_later)


@_log_changed
def retention_overtakes_the_reader(arena):
    for partition, end in arena.site.ends(arena.stream).items():
        arena.site.expire(partition, end, arena.stream)
    arena.model.expired()
    arena.publish([*arena.model.newest.values(), None])
    arena.afterwards.append(arena.catch_up_later)


@_log_changed
def newest_snapshots_refused(arena):
    """Each Id gets a good Version, and after it a higher one that the server refuses."""
    good = [change for change in arena.fresh_changes() if is_good(change)]
    arena.publish([*good, *((number, REFUSED_FROM) for number, _ in good[:6])], partition=0)
    arena.afterwards.append(arena.catch_up_later)


@_log_changed
def retention_overtakes_a_window(arena):
    """The consumer holds records that it has read, and the log drops those behind them."""
    site, model = arena.site, arena.model
    for _ in range(5):
        arena.publish(arena.fresh_changes())
        time.sleep(0.15)
    for partition, end in site.ends(arena.stream).items():
        site.expire(partition, end, arena.stream)
    held = Model(model.kind)
    held.log = model.log
    model.expired()

    def all_else_is_stored():
        until(arena.is_caught_up, 60)
        said = " ".join(
            site.column(f"SELECT Error FROM $db.troubles WHERE Stream = '{arena.stream}'")
        )
        for partition, first, last in re.findall(r"partition (\d+), offsets (\d+) to (\d+)", said):
            for offset in range(int(first), int(last) + 1):
                held.log.pop((int(partition), offset), None)
        held.check_commits(site.ends(arena.stream), site.rows(arena.stream), arena.open_letters())
        arena.publish([*model.newest.values(), None])

    arena.afterwards.append(all_else_is_stored)


@_log_changed
def partition_added(arena):
    arena.publish(arena.fresh_changes(), partition=arena.site.add_partition(arena.stream))
    arena.afterwards.append(arena.catch_up_later)


@_log_changed
def transactions_aborted_and_committed(arena):
    producer = arena.site.transaction()
    arena.site.publish([arena.model.kind.record(1, 99_999)] * 3, arena.stream, producer)
    producer.abort_transaction()
    producer.begin_transaction()
    arena.publish(arena.fresh_changes(), producer=producer)
    producer.commit_transaction()
    arena.afterwards.append(arena.catch_up_later)


@_log_changed
def replay_races_live_writers(arena):
    other = arena.start("replay" if arena.job == "live" else "live", direct=True, once=True)
    arena.publish(arena.fresh_changes())
    arena.afterwards += [other.join, arena.catch_up_later]


KILLS = [kill_before_the_insert, kill_between_insert_and_commit, kill_during_the_commit]
INSERTS = [
    insert_applied_and_reply_lost,
    reply_after_the_timeout,
    inserts_finish_out_of_order,
    a_200_that_is_not_the_servers,
    a_body_limit_appears,
]
SERVERS = [
    _frozen("kafka"),
    _frozen("clickhouse"),
    _refusing("too_many_parts", "parts_to_throw_insert"),
    _refusing("table_read_only", "table_readonly"),
]
RESTARTS = [_killed("kafka"), _killed("clickhouse")]
LOG = [
    topic_recreated,
    retention_overtakes_the_reader,
    newest_snapshots_refused,
    partition_added,
    transactions_aborted_and_committed,
    replay_races_live_writers,
]
# Each fault with each job that it can strike.
PAIRS = [(job, fault) for fault in KILLS + INSERTS for job in ("backfill", "live", "dlq")] + [
    (job, fault) for fault in SERVERS + RESTARTS + LOG for job in ("backfill", "live")
]
PAIRS.append(("live", retention_overtakes_a_window))
