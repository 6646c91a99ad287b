"""What the log can say for a stored row that its frozen range does not explain."""

from contextlib import suppress
from functools import cached_property

from devstats.clickhouse.comparison import Difference
from devstats.contracts.decoder import Decoder
from devstats.contracts.offsets import Mark
from devstats.contracts.records import Unreadable
from devstats.contracts.streams import PRICES
from devstats.kafka.range_reader import RangeReader
from devstats.plan import Plan
from devstats.servers import Servers


class Evidence:
    def __init__(self, servers: Servers, plan: Plan, records_in_range: int) -> None:
        self._kafka, self._plan, self._records_in_range = servers.kafka, plan, records_in_range
        self._group = servers.settings.replay_group(plan.stream)
        self._decoder = Decoder(plan.stream, servers.settings.message_id_header)
        self._later: set[tuple[str, int | None]] = set()
        self._marks = {partition: Mark.at(end) for partition, end in plan.checkpoint.items()}

    def read_on(self) -> None:
        """Call it after reading the table: the record behind any row seen is in the log by then."""
        topic = self._kafka.topic(self._plan.topic.name)
        ends = {partition: bounds.stable for partition, bounds in self._kafka.bounds(topic).items()}
        self._marks = dict.fromkeys(ends, Mark.at(0)) | self._marks
        for fetch in RangeReader(self._kafka, self._group, topic, self._marks, ends):
            self._marks |= fetch.marks
            for record in fetch.records:
                with suppress(Unreadable):
                    if row := self._decoder.decode(record, record.value() or b""):
                        self._later.add(row[:2])

    def came_later(self, row: Difference) -> bool:
        return (row.key, row.stored_version) in self._later

    def was_never_logged(self, row: Difference) -> bool:
        """A row's deletion is advised only on proof that no dropped record can be behind it."""
        has_a_lower_versions_payload = (
            self._plan.stream is not PRICES and "Payload" not in row.columns
        )
        return has_a_lower_versions_payload or self._log_is_whole

    @cached_property
    def _log_is_whole(self) -> bool:
        if any(bounds.start for bounds in self._plan.log.values()):
            return False
        has_every_offset = self._records_in_range == sum(self._plan.checkpoint.values())
        return has_every_offset or not self._kafka.may_be_compacted(self._plan.topic)
