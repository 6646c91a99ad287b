"""Puts open dead letters through the decoder and the writer again."""

from devstats.clickhouse import dead_letters
from devstats.clickhouse.dead_letters import Filter
from devstats.contracts.counts import Counts
from devstats.contracts.records import Fetch, Reject
from devstats.loader.batch import batches
from devstats.loader.binding import Binding
from devstats.loader.writer import Writer


def retry_letters(binding: Binding, selected: Filter) -> Counts:
    """What loads now is closed, after its row is stored. What still fails stays open."""
    database, counts, decoder = binding.servers.clickhouse, Counts(), binding.decoder()
    for source, records in dead_letters.pages(database, selected):
        failed = set()
        with Writer(binding, source) as writer:
            for batch in batches([Fetch(records)], decoder, writer.rows_a_batch):
                stored = writer.store(batch, lambda _: binding.check_unchanged(None))
                counts += stored.counts
                failed |= {reject.record.offset() for reject in stored.rejects}
        loaded = [Reject(record, "") for record in records if record.offset() not in failed]
        dead_letters.add(database, source, loaded, "replayed")
    return counts
