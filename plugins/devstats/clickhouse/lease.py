"""The lease `dev-stats:dimension-backfill`: shared by one run's processes, refused to any other.

A process writes that it wants the lease, then reads. It holds once no other run has a live claim.
It withdraws if another run holds, or wants with a lower id while its own run does not hold.
Of two racers, the later writer sees the earlier, so both cannot hold.
"""

import itertools
import os
import socket
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass
from threading import Event, Lock
from typing import Self

from devstats.clickhouse.database import Database
from devstats.errors import Blocked, DevstatsError
from devstats.runtime.logs import News, correlated_threads, log

NAME = "dev-stats:dimension-backfill"
RENEW_SECONDS = 5.0
LAPSE_SECONDS = 20.0


@dataclass(frozen=True)
class Claim:
    run_id: str
    holder: str
    state: str
    held_seconds: float


def live_claims(database: Database) -> list[Claim]:
    return database.select(
        Claim,
        """SELECT RunId, Holder, State, HeldSeconds FROM $db.lease_claims FINAL
           WHERE Lease = {lease:String} AND State != 'released'
             AND RenewedAt > now64(3) - toIntervalMillisecond({lapse:UInt32})
           ORDER BY State DESC, RunId, HeldSeconds DESC""",
        lease=NAME,
        lapse=int(LAPSE_SECONDS * 1000),
    )


class Lease:
    def __init__(self, database: Database, run_id: str, wait_seconds: float = 0) -> None:
        self._database = database
        self._run_id, self._wait_seconds = run_id, wait_seconds
        self._claim_id = uuid.uuid4().hex
        self._sequence = itertools.count()
        self._began = time.monotonic()
        self._valid_until = 0.0
        self._lock = Lock()
        self._released = Event()

    def __enter__(self) -> Self:
        self.ensure()
        renewer = correlated_threads(1)
        renewer.submit(self._renew)
        renewer.shutdown(wait=False)
        return self

    def __exit__(self, *_: object) -> None:
        self._released.set()
        with self._lock:
            self._release()

    def ensure(self) -> None:
        """Returns holding the lease. A holder whose claim has lapsed acquires afresh."""
        if time.monotonic() < self._valid_until:
            return
        with self._lock:
            deadline = time.monotonic() + self._wait_seconds
            news = News()
            while rival := self._contend():
                refusal = f"The lease {NAME} is held by run {rival.run_id} ({rival.holder})."
                if time.monotonic() >= deadline:
                    raise Blocked(f"{refusal}\nWait for that run to end, then try again.")
                if news.is_new(rival.run_id):
                    log.info("%s Waiting.", refusal)
                self._database.budget.sleep(1)

    def _contend(self) -> Claim | None:
        """The claim that stands in the way, or None once the lease is held."""
        try:
            while True:
                wanted_at = time.monotonic()
                self._write(self._database, "wanting")
                claims = live_claims(self._database)
                rivals = [claim for claim in claims if claim.run_id != self._run_id]
                self._began = time.monotonic()
                if not rivals and self._hold(self._database, wanted_at + LAPSE_SECONDS):
                    return None
                if rivals and self._yields_to(rivals[0], claims):
                    self._release()
                    return rivals[0]
                self._database.budget.sleep(0.05)
        except BaseException:
            self._release()
            raise

    def _yields_to(self, rival: Claim, claims: list[Claim]) -> bool:
        we_hold = any(c.run_id == self._run_id and c.state == "holding" for c in claims)
        return rival.state == "holding" or (rival.run_id < self._run_id and not we_hold)

    def _hold(self, database: Database, lapses_at: float) -> bool:
        """Extends a claim. One that lapsed before the write landed may have been overtaken."""
        written_at = time.monotonic()
        if written_at < lapses_at:
            self._write(database, "holding")
            if time.monotonic() < lapses_at:
                self._valid_until = written_at + LAPSE_SECONDS
                return True
        return False

    def _renew(self) -> None:
        while not self._released.wait(RENEW_SECONDS):
            with self._lock, suppress(DevstatsError):
                self._hold(self._database.without_retries(), self._valid_until)

    def _release(self) -> None:
        self._valid_until = 0
        # A claim that cannot be withdrawn lapses.
        with suppress(DevstatsError):
            self._write(self._database.without_retries(), "released")

    def _write(self, database: Database, state: str) -> None:
        claim = {
            "Lease": NAME,
            "ClaimId": self._claim_id,
            "Sequence": next(self._sequence),
            "RunId": self._run_id,
            "Holder": f"{socket.gethostname()}, pid {os.getpid()}",
            "State": state,
            "HeldSeconds": time.monotonic() - self._began,
        }
        database.insert_row("lease_claims", claim)
