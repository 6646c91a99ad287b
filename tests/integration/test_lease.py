import os
import signal
import threading
import time

import pytest

from devstats.clickhouse import lease
from devstats.clickhouse.lease import Lease, live_claims
from devstats.errors import Blocked
from devstats.servers import Servers
from tests.support.waiting import until
from tests.system.faults.worker import forks


def race(url, settings, name, rounds, barrier, winners):
    database = Servers({}, url, settings).clickhouse
    database.reach()
    for number in range(rounds):
        barrier.wait()
        try:
            with Lease(database, f"{name}-{number}"):
                winners.put(number)
                barrier.wait()
        except Blocked:
            barrier.wait()


def hold(url, settings, pipe):
    lease.RENEW_SECONDS, lease.LAPSE_SECONDS = 0.2, 1
    with Lease(Servers({}, url, settings).clickhouse, "sleeper") as held:
        pipe.send("holding")
        while pipe.recv():
            try:
                held.ensure()
                pipe.send("holding")
            except Blocked as refusal:
                pipe.send(str(refusal))


def holders(site):
    return {c.run_id for c in live_claims(site.servers.clickhouse) if c.state == "holding"}


def test_of_twenty_racing_processes_exactly_one_holds(site):
    rounds, barrier, winners = 5, forks.Barrier(20), forks.SimpleQueue()
    place = site.home.addresses.clickhouse, site.servers.settings
    racers = [
        forks.Process(target=race, args=(*place, f"run{n}", rounds, barrier, winners), daemon=True)
        for n in range(20)
    ]
    for racer in racers:
        racer.start()
    for racer in racers:
        racer.join()
    winners.put(None)

    assert [racer.exitcode for racer in racers] == [0] * 20
    assert list(iter(winners.get, None)) == list(range(rounds))


def test_one_runs_processes_share_it_and_the_last_one_frees_it(site):
    database = site.servers.clickhouse
    with Lease(database, "b"):
        with Lease(database, "b"):
            assert len(live_claims(database)) == 2
        with pytest.raises(Blocked, match=f"run b .*pid {os.getpid()}"), Lease(database, "a"):
            pass
    assert live_claims(database) == []


def test_a_task_waits_for_it(site):
    first = Lease(site.servers.clickhouse, "first").__enter__()
    threading.Timer(0.5, first.__exit__).start()
    with Lease(site.servers.clickhouse, "second", wait_seconds=30):
        assert holders(site) == {"second"}


def test_a_holder_frozen_past_its_lease_must_acquire_afresh(site, monkeypatch):
    monkeypatch.setattr(lease, "RENEW_SECONDS", 0.2)
    monkeypatch.setattr(lease, "LAPSE_SECONDS", 1)
    ours, theirs = forks.Pipe()
    place = site.home.addresses.clickhouse, site.servers.settings
    sleeper = forks.Process(target=hold, args=(*place, theirs), daemon=True)
    sleeper.start()
    assert ours.recv() == "holding"
    time.sleep(1.5)
    assert holders(site) == {"sleeper"}

    os.kill(sleeper.pid, signal.SIGSTOP)
    until(lambda: not holders(site))
    with Lease(site.servers.clickhouse, "usurper"):
        os.kill(sleeper.pid, signal.SIGCONT)
        time.sleep(0.5)
        assert holders(site) == {"usurper"}
        ours.send(True)
        assert "held by run usurper" in ours.recv()

    ours.send(True)
    assert ours.recv() == "holding"
    ours.send(False)
    sleeper.join()
