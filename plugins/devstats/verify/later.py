"""The records after verify's frozen end, which may explain a row that the range does not."""

import polars as pl

from devstats.contracts.offsets import Mark
from devstats.kafka.range_reader import RangeReader
from devstats.loader.batch import batches
from devstats.loader.binding import Binding
from devstats.loader.pairing import STORED
from devstats.runs.plan import Range


class LaterRecords:
    def __init__(self, binding: Binding, ranges: list[Range]) -> None:
        self._binding, self._decoder = binding, binding.decoder()
        self._marks = {
            part.topic.name: {p: Mark.at(end) for p, end in part.checkpoint.items()}
            for part in ranges
        }
        self._seen: list[pl.DataFrame] = []

    def explain(self, pairs: pl.DataFrame) -> pl.Series:
        """Which stored rows came from such a record.

        By now, any record behind them is in the log.
        """
        self._read_on()
        stored = pairs.select(pl.struct(*self._binding.stream.kind.key, STORED)).to_series()
        if not self._seen:
            return stored.is_null()
        return stored.is_in(pl.concat(self._seen).to_struct().implode())

    def _read_on(self) -> None:
        kafka, kind = self._binding.servers.kafka, self._binding.stream.kind
        for name, marks in self._marks.items():
            topic = kafka.topic(name)
            ends = {partition: bounds.stable for partition, bounds in kafka.bounds(topic).items()}
            marks.update(dict.fromkeys(ends.keys() - marks.keys(), Mark.at(0)))
            reader = RangeReader(kafka, self._binding.replay_group, topic, marks, ends)
            for batch in batches(reader, self._decoder, max_rows=1, chooser=None):
                marks.update(batch.marks or {})
                for chunk in batch.chunks:
                    self._seen.append(
                        chunk.rows.select(*kind.key, pl.col(kind.version_column).alias(STORED))
                    )
