"""One topic's live consumer. It starts afresh whenever its topic, table or mapping changes."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass

from devstats.clickhouse import ledger, load_errors
from devstats.contracts import offsets
from devstats.contracts.counts import Counts, Progress
from devstats.contracts.declaration import Stream
from devstats.contracts.offsets import Marks
from devstats.contracts.records import Fetch
from devstats.errors import Changed, Fatal, Missing, RecordsLost, Stopped, Transient, Unfit
from devstats.kafka.cluster import Topic
from devstats.kafka.member import Member
from devstats.kafka.peek import held_back
from devstats.loader import positions
from devstats.loader.binding import Binding, bind
from devstats.loader.load import load
from devstats.runs.steps import check_gate
from devstats.runtime.logs import News, log
from devstats.servers import Servers

LINGER_SECONDS = 0.3
RESTART_SECONDS = 0.5
OWNER_CHECK_SECONDS = 5


@dataclass(frozen=True)
class Options:
    until_caught_up: bool
    ignore_gate: bool
    on_poll: Callable[[str, bool], None]


class LiveConsumer:
    def __init__(self, servers: Servers, stream: str, topic: str, options: Options) -> None:
        self._servers, self._stream_name, self._topic_name = servers, stream, topic
        self._options = options
        self._loss: RecordsLost | None = None

    def run(self) -> None:
        news = News()
        with suppress(Stopped):
            while (error := self._read_until_changed()) is not None:
                if news.is_new(error):
                    log.warning("%s starts again by itself after this: %s", self._topic_name, error)
                self._servers.budget.sleep(RESTART_SECONDS)
        self._options.on_poll(self._topic_name, False)
        if self._loss and self._options.until_caught_up:
            raise self._loss

    def _read_until_changed(self) -> Exception | None:
        """What to start again after, or None when there is no more to do."""
        try:
            if stream := self._declared():
                self._pass_gate(stream)
                return self._read(bind(self._servers, stream, topics=[self._topic_name]))
        except Changed as error:
            return error
        except (Missing, Unfit, Transient) as error:
            if self._options.until_caught_up:
                raise
            return error
        return None

    def _declared(self) -> Stream | None:
        streams = [s for s in self._servers.mapping().streams if s.name == self._stream_name]
        return next(
            (s for s in streams if self._topic_name in self._servers.settings.topics(s)), None
        )

    def _pass_gate(self, stream: Stream) -> None:
        if not stream.kind.waits_for_gate or self._options.ignore_gate:
            return
        if self._options.until_caught_up:
            check_gate(self._servers, "Run `devstats backfill` first, or pass --ignore-gate.")
        news = News()
        while not (gate := ledger.gate(self._servers.clickhouse)).is_open:
            self._options.on_poll(self._topic_name, True)
            if news.is_new(gate):
                log.info("%s Waiting.", gate)
            self._servers.budget.sleep(2)

    def _read(self, binding: Binding) -> RecordsLost | None:
        servers, [topic] = self._servers, binding.topics
        positions.check_owner(binding, topic)
        origin, checked_at = binding.origin(topic), time.monotonic()
        member = Member(servers.kafka, binding.live_group, topic, origin, lambda: _starts(binding))

        def commit(reached: Marks, counts: Counts) -> None:
            nonlocal checked_at
            if time.monotonic() - checked_at > OWNER_CHECK_SECONDS:
                positions.check_owner(binding, topic)
                checked_at = time.monotonic()
            member.commit(reached)
            if counts.read:
                servers.on_progress(Progress(binding.stream.name, counts))

        def keep_alive() -> None:
            member.keep_alive()
            self._options.on_poll(topic.name, True)

        with closing(member):
            if self._options.until_caught_up:
                load(binding, topic, _up_to_the_end(binding, member), commit, keep_alive=keep_alive)
            else:
                load(binding, topic, member, commit, linger=LINGER_SECONDS, keep_alive=keep_alive)
            if loss := member.loss():
                # Recorded first: once the group has moved on, nothing else shows the loss.
                load_errors.record(
                    servers.clickhouse, "records-lost", binding.stream.name, str(loss)
                )
                member.skip_loss()
                self._loss = loss
        return loss


def _starts(binding: Binding) -> Marks:
    """Asked at each assignment, when the topic may have more partitions than it had."""
    [known] = binding.topics
    binding.check_unchanged(known)
    topic = binding.servers.kafka.topic(known.name)
    positions.check_owner(binding, topic)
    found = positions.positions(binding, topic)
    positions.note_rows_beyond_replay(binding, found)
    return found.live


def _up_to_the_end(binding: Binding, fetches: Iterable[Fetch]) -> Iterator[Fetch]:
    """Ends when the group, whichever member reads, has committed past the end as it is now."""
    [topic] = binding.topics
    ends, began = offsets.ends(binding.servers.kafka.bounds(topic)), time.monotonic()
    read: Marks = {}
    for fetch in fetches:
        yield fetch
        read |= fetch.marks
        is_read = all(mark.offset >= ends.get(partition, 0) for partition, mark in read.items())
        if is_read or not fetch.records:
            # With nothing to read, closing the window now saves waiting out its linger.
            yield Fetch(closes_window=True)
            marks = binding.marks(binding.live_group, topic)
            if ends.keys() <= marks.keys():
                if offsets.lag(marks, ends) == 0:
                    return
                _check_transactions(binding, topic, marks, ends, time.monotonic() - began)


def _check_transactions(
    binding: Binding, topic: Topic, marks: Marks, ends: dict[int, int], waited: float
) -> None:
    """Raises if all that is left has been held back by a transaction for too long."""
    kafka, limit = binding.servers.kafka, binding.servers.settings.late_seconds(binding.stream)
    stable = {
        p: min(bounds.stable, ends[p]) for p, bounds in kafka.bounds(topic).items() if p in ends
    }
    if stable == ends or offsets.lag(marks, stable):
        return
    ages = held_back(kafka, binding.live_group, topic)
    if late := [
        p
        for p, age in ages.items()
        if p in ends and stable[p] < ends[p] and max(age or 0, waited) > limit
    ]:
        held = "; ".join(offsets.describe(p, stable[p], ends[p]) for p in late)
        raise Fatal(
            f"An open transaction has held back records of {topic.name} for over "
            f"{limit} s: {held}.\n"
            "The rest is loaded. Have its producer commit or abort it, then run this again."
        )
