"""One round: publish, start a job, injure it in mid-run, recover, compare with the model."""

import json

from tests.support.samples import encode
from tests.support.waiting import until
from tests.system.faults import worker
from tests.system.faults.model import REFUSED_FROM, Model, Objects, Prices

RECORDS_A_ROUND = 48
OBJECTS = 40
QUICK_GROUPS = json.dumps(
    {
        "session.timeout.ms": 800,
        "heartbeat.interval.ms": 100,
        "topic.metadata.refresh.interval.ms": 500,
    }
)


class Arena:
    def __init__(self, site, proxy, dice, mutation=None):
        self.site, self.proxy, self.dice, self.mutation = site, proxy, dice, mutation
        self.models = {kind: Model(kind) for kind in (Objects, Prices)}
        self.records = 0
        self._clock = 10
        self._processes = []
        site.open_gate()
        for kind, column in ((Objects, "SourceVersion"), (Prices, "Version")):
            site.alter(f"ADD CONSTRAINT known CHECK {column} < {REFUSED_FROM}", kind.stream)

    def play(self, job, fault, kind=None):
        """`job` is backfill, live or dlq."""
        kind = kind or (Objects if job == "backfill" else self.dice.choice([Objects, Prices]))
        self.job, self.model, self.stream = job, self.models[kind], kind.stream
        self.changes = self.fresh_changes()
        self.publish(self.changes)
        if job == "dlq":
            self._make_dead_letters()
        try:
            self._injure(fault)
            self._recover()
        finally:
            for process in self._processes:
                process.kill()
                process.join()
            self._processes.clear()
        self.model.check_whole(self.site.rows(self.stream), self.open_letters())

    def fresh_changes(self):
        """Versions arrive out of order and twice, one record is bad, and the server refuses one."""
        dice = self.dice
        self._clock += 3
        changes = [
            (dice.randint(1, OBJECTS), self._clock - dice.randrange(9))
            for _ in range(RECORDS_A_ROUND)
        ]
        changes += [*dice.sample(changes, 4), None, (changes[0][0], REFUSED_FROM + self._clock)]
        dice.shuffle(changes)
        return changes

    def publish(self, changes, **options):
        records = [encode(self.model.kind.record(*c)) if c else b"{broken" for c in changes]
        self.model.published(self.site.publish(records, self.stream, **options), changes)
        self.records += len(changes)

    def start(self, job, *, direct=False, once=False):
        consume = ["consume", "prices" if self.stream == "prices" else "dimensions"]
        arguments = {
            "backfill": ["backfill", self.stream, "--from", "committed"],
            "replay": ["backfill", self.stream],
            "live": consume + ["--until-caught-up"] * once,
            "dlq": ["dlq", "replay", "--reason", "refuse_all"],
        }[job]
        environment = self.site.environment(
            kafka_config=QUICK_GROUPS, batch_size=5, request_timeout_seconds=1, max_reject_share=1
        )
        if not direct:
            environment["DEVSTATS_CLICKHOUSE_URL"] = self.proxy.url
        log = self.site.home.path / f"{job}.log"
        process = worker.start(arguments, environment, log, self.mutation)
        process.log = log
        self._processes.append(process)
        return process

    def run(self, job):
        process = self.start(job, direct=True, once=True)
        process.join(90)
        said = process.log.read_text()
        assert process.exitcode == 0 or (self.model.gone and "dropped unread" in said), said

    def catch_up_later(self):
        """Records came after the run froze its end, so one more run is due."""
        self._has_more = True

    def check_commits(self):
        offsets = self.site.offsets(self.stream, live=self.job != "backfill")
        # In this order, since the job may still be writing.
        letters = set(self.open_letters())
        self.model.check_commits(offsets, self.site.rows(self.stream), letters)

    def _injure(self, fault):
        failures = []

        def guarded(action):
            def act(forward):
                try:
                    return action(forward)
                except Exception as error:
                    failures.append(error)
                    raise

            return act

        self.process, self.afterwards, self._has_more = None, [], False
        self.proxy.always = None
        sprung = [self.proxy.once(guarded(action), on) for on, action in fault(self)]
        self.process = self.start(self.job)
        for trap in sprung:
            assert trap.wait(90), f"the fault never struck: {self.process.log.read_text()}"
        assert not failures, failures
        for step in self.afterwards:
            step()
        self.check_commits()

    def _recover(self):
        site, process = self.site, self.process
        if self.job == "live":
            # A consumer that was not killed must get there with no help.
            until(lambda: not process.is_alive() or self.is_caught_up(), 90)
            if process.is_alive():
                return self._stop(process)
            assert process.exitcode < 0, process.log.read_text()
        process.join(90)
        assert "Traceback" not in process.log.read_text(), process.log.read_text()
        if process.exitcode != 0 or self._has_more:
            self.check_commits()
            # Stands in for the 20 s after which a dead process's claim lapses.
            site.sql("TRUNCATE TABLE $db.lease_claims")
            # Having failed once for what retention took, a replay starts at what is left.
            self.run("replay" if self.model.gone and self.job == "backfill" else self.job)
        return None

    def _stop(self, process):
        process.terminate()
        process.join(5)
        assert process.exitcode == 0, f"exit {process.exitcode}: {process.log.read_text()}"

    def is_caught_up(self):
        commits, topic = self.site.commits(self.stream, live=True), self._topic_id()
        offsets = {p: c.offset for p, c in commits.items() if topic in c.metadata}
        return offsets == self.site.ends(self.stream)

    def _make_dead_letters(self):
        """The server refuses this round's rows, which leaves them to the dead-letter replay."""
        self.site.alter("ADD CONSTRAINT refuse_all CHECK 0", self.stream)
        self.run("live")
        self.site.alter("DROP CONSTRAINT refuse_all", self.stream)

    def open_letters(self):
        letters = self.site.select(
            f"""SELECT Partition, Offset FROM $db.dead_letters FINAL
                WHERE State = 'open' AND TopicId = '{self._topic_id()}'"""
        )
        return [tuple(letter.values()) for letter in letters]

    def _topic_id(self):
        return self.site.servers.kafka.topic(self.site.topic(self.stream)).id
