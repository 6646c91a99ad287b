"""The three steps of one stream's backfill: reset, replay and confirm.

The DAG gives each a task, and the command line calls them in turn.
"""

from dataclasses import replace

from devstats.clickhouse import catalog, ledger
from devstats.clickhouse.dead_letters import Filter
from devstats.clickhouse.ledger import Entry
from devstats.contracts import offsets
from devstats.contracts.counts import Counts, Progress
from devstats.contracts.mapping import parse
from devstats.contracts.offsets import Marks
from devstats.contracts.start import Start
from devstats.errors import Blocked, Changed
from devstats.loader import positions
from devstats.loader.binding import Binding, bind
from devstats.loader.retry_letters import retry_letters
from devstats.runs import confirmation
from devstats.runs.plan import Plan, Range, make_plan
from devstats.runs.replay import replay_range
from devstats.runs.run import Run
from devstats.runtime.logs import log
from devstats.servers import Servers


def check_gate(servers: Servers, advice: str = "Run `devstats backfill` first.") -> None:
    if not (gate := ledger.gate(servers.clickhouse)).is_open:
        raise Blocked(f"{gate}\n{advice}")


class Steps:
    def __init__(self, run: Run) -> None:
        self._run, self._servers = run, run.servers
        self._bindings: dict[str, Binding] = {}
        self._catalog = catalog.read(run.servers.clickhouse)

    def reset(self, name: str, start: Start = "earliest") -> Plan:
        """Freezes the checkpoint and moves the replay group to the start."""
        self._run.entries.pop(name, None)
        with self._run.step(name) as entry:
            mapping = self._servers.mapping()
            binding = bind(self._servers, mapping.named(name), found=self._catalog)
            for topic in binding.topics:
                positions.check_owner(binding, topic)
                positions.note_rows_beyond_replay(binding, positions.positions(binding, topic))
            plan = make_plan(binding, mapping.text, start)
            self._bindings[plan.reset_id] = binding
            for part in plan.ranges:
                self._commit(binding, plan, part, part.starts)
                log.info(
                    "%s: offsets reset to %s, checkpoint %s",
                    name,
                    part.start_offsets,
                    part.checkpoint,
                )
            for warning in plan.warnings:
                log.warning("%s: %s", name, warning)
            entry.update(
                start_offsets=plan.ranges[0].start_offsets,
                end_offsets=plan.ranges[0].checkpoint,
                from_log_start=all(part.from_log_start for part in plan.ranges),
                warnings=plan.warnings,
            )
        return plan

    def replay(self, plan: Plan) -> Entry:
        """Reads to the checkpoint, resuming only from a commit that this plan's reset led to."""
        with self._run.step(plan.dimension) as entry:
            binding = self._bound(plan)
            # A mapping or a table that was corrected since may take them now.
            retry_letters(binding, Filter(plan.dimension))
            for part in plan.ranges:
                confirmation.check_rejects(binding, part, self._replay(binding, plan, part))
            entry.update(outcome="replayed")
        done = self._run.entry(plan.dimension)
        log.info("%s: reached the checkpoint: %s", plan.dimension, done.counts)
        return done

    def confirm(self, plan: Plan) -> bool:
        """Confirms the stream if the broker shows no lag. If it shows some, replays the rest."""
        with self._run.step(plan.dimension) as entry:
            binding = self._bound(plan)
            reached = [(part, confirmation.committed(binding, part)) for part in plan.ranges]
            lag = sum(offsets.lag(marks, part.checkpoint) for part, marks in reached)
            self._servers.on_progress(Progress(plan.dimension, Counts(), lag))
            if lag == 0:
                for part, marks in reached:
                    confirmation.check_rejects(binding, part, marks)
                warnings = plan.warnings + confirmation.check_columns(binding)
                entry.update(outcome="confirmed", warnings=warnings)
        if lag:
            self.replay(plan)
        else:
            log.info("%s: confirmed, lag 0", plan.dimension)
        return lag == 0

    def _bound(self, plan: Plan) -> Binding:
        """The binding that the plan was made with, perhaps by another process."""
        if plan.reset_id not in self._bindings:
            stream = parse(plan.mapping_text).named(plan.dimension)
            binding = bind(self._servers, stream, found=self._catalog, topics=[])
            if binding.table.uuid != plan.table_id:
                raise Changed(
                    f"Table {stream.table} was replaced since the reset. Start a new run."
                )
            topics = [part.topic for part in plan.ranges]
            self._bindings[plan.reset_id] = replace(binding, topics=topics)
        return self._bindings[plan.reset_id]

    def _replay(self, binding: Binding, plan: Plan, part: Range) -> Marks:
        self._servers.kafka.check_same(part.topic)
        own = part.trusted(binding.marks(binding.replay_group, part.topic, plan.reset_id))
        starts = part.starts | own
        if len(own) < len(starts):
            log.info("%s: the group's commit is not this run's; rewinding", plan.dimension)
            self._commit(binding, plan, part, starts)
        log.info("%s: replaying %d offsets", plan.dimension, offsets.lag(starts, part.checkpoint))

        def keep(reached: Marks, counts: Counts) -> None:
            self._commit(binding, plan, part, reached)
            self._run.count(plan.dimension, counts)

        return replay_range(binding, part, starts, keep)

    def _commit(self, binding: Binding, plan: Plan, part: Range, marks: Marks) -> None:
        self._run.lease.ensure()
        binding.commit_replay(part.topic, marks, plan.reset_id)
