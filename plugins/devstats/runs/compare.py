"""Frozen ranges of the log against the table, for verify and the dry run. It writes to neither."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Self

import polars as pl

from devstats.clickhouse import dead_letters, key_ranges
from devstats.contracts.counts import Counts, Progress
from devstats.contracts.offsets import lag
from devstats.contracts.records import Record, each
from devstats.decoding.decoder import POSITION, Decoded
from devstats.kafka.range_reader import RangeReader
from devstats.loader.batch import batches
from devstats.loader.binding import Binding
from devstats.loader.choosers import NewestWithTies
from devstats.loader.pairing import IS_REFUSED, OFFSET, PARTITION, TOPIC, pair
from devstats.loader.spill import Spill
from devstats.runs.plan import Range

SAMPLE_RECORDS = 200
PLACE_SCHEMA = {
    TOPIC: pl.Int32(),
    PARTITION: pl.Int64(),
    OFFSET: pl.Int64(),
    IS_REFUSED: pl.Boolean(),
}


class Comparison:
    """Entering it reads the log. `pairs` then reads the table."""

    def __init__(self, binding: Binding, ranges: Sequence[Range]) -> None:
        self.read = 0
        self.rejects = Counter[str]()
        self.refused = 0
        """Readable records whose rows are dead letters, because the server refused them."""
        self.unread: list[str] = []
        self.filled_columns: set[str] = set()
        self.sample: list[Record] = []
        self._binding, self._ranges, self._decoder = binding, ranges, binding.decoder()
        no_rows = pl.DataFrame(schema=self._decoder.schema | PLACE_SCHEMA).drop(POSITION)
        self._spill = Spill(binding.stream.id_column.name, key_ranges.with_digests(no_rows))

    def __enter__(self) -> Self:
        for number, part in enumerate(self._ranges):
            self._read(number, part)
        return self

    def __exit__(self, *_: object) -> None:
        self._spill.close()

    def pairs(self) -> Iterator[pl.DataFrame]:
        """What `pairing.pair` gives, for one range of ids after another."""
        binding = self._binding
        database, stream, table = binding.servers.clickhouse, binding.stream, binding.table
        ranges = key_ranges.split(
            [self._spill.sample_ids, key_ranges.sample_ids(database, stream, table)]
        )
        stored = key_ranges.read_ahead(database, stream, table, ranges)
        for logged, rows in zip(self._spill.by_range(ranges), stored, strict=True):
            yield pair(stream, logged, rows)
        for part in self._ranges:
            binding.check_unchanged(part.topic)

    def _read(self, number: int, part: Range) -> None:
        binding, servers, marks = self._binding, self._binding.servers, dict(part.starts)
        refused = dead_letters.refused(servers.clickhouse, binding.source(part.topic))
        reader = RangeReader(
            servers.kafka, binding.replay_group, part.topic, marks, part.checkpoint
        )
        # The table may rightly hold any record of an Id's highest Version, or of a lower one if
        # the highest was refused.
        chooser = None if len(refused) else NewestWithTies
        for batch in batches(reader, self._decoder, max_rows=1, chooser=chooser):
            for chunk in batch.chunks:
                self._take(number, chunk, refused)
            marks |= batch.marks or {}
            counts = Counts(read=sum(len(chunk.records) for chunk in batch.chunks))
            servers.on_progress(Progress(binding.stream.name, counts, lag(marks, part.checkpoint)))
        self.unread += reader.unread

    def _take(self, topic_number: int, chunk: Decoded, refused: pl.DataFrame) -> None:
        self.read += len(chunk.records)
        self.rejects.update(reject.reason.partition(" (byte ")[0] for reject in chunk.rejects)
        if not self.sample:
            self.sample = [chunk.records[at] for at in chunk.rows[POSITION].head(SAMPLE_RECORDS)]
        if len(chunk.rows):
            rows = self._placed(topic_number, chunk, refused)
            self.refused += int(rows[IS_REFUSED].sum())
            self.filled_columns.update(c.name for c in rows if c.null_count() < len(rows))
            self._spill.add(key_ranges.with_digests(rows))

    def _placed(self, topic_number: int, chunk: Decoded, refused: pl.DataFrame) -> pl.DataFrame:
        positions = chunk.rows[POSITION]
        partitions = pl.Series(PARTITION, each(chunk.records, "partition"), pl.Int64)[positions]
        offsets = pl.Series(OFFSET, each(chunk.records, "offset"), pl.Int64)[positions]
        is_refused = pl.lit(False)
        if len(refused):
            places = refused.select(pl.struct(pl.nth(0).alias(PARTITION), pl.nth(1).alias(OFFSET)))
            is_refused = pl.struct(partitions, offsets).is_in(places.to_series().implode())
        return chunk.rows.drop(POSITION).with_columns(
            pl.lit(topic_number, pl.Int32).alias(TOPIC),
            partitions,
            offsets,
            is_refused.alias(IS_REFUSED),
        )


def is_whole(binding: Binding, ranges: Sequence[Range], records: int) -> bool:
    """Whether the log still has every record that it ever had. `records` is how many it gave."""
    if any(part.is_cut for part in ranges):
        return False
    has_every_offset = records >= sum(sum(part.checkpoint.values()) for part in ranges)
    return has_every_offset or not any(map(binding.servers.kafka.may_be_compacted, binding.topics))
