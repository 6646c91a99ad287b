"""Dead letters, put through today's decoder again."""

from devstats.clickhouse import dead_letters, schema
from devstats.clickhouse.dead_letters import Filter, Source
from devstats.contracts.counts import Counts
from devstats.contracts.decoder import Decoder
from devstats.contracts.records import Fetch, Reject
from devstats.contracts.streams import STREAMS, named
from devstats.loader.batch import batches
from devstats.loader.writer import Writer
from devstats.servers import Servers


def replay_dead_letters(servers: Servers, selected: Filter | None = None) -> Counts:
    """What loads now is closed, after its row is stored. What still fails stays open."""
    database, total = servers.clickhouse, Counts()
    servers.starting_up().clickhouse.reach()
    decoders = {stream: Decoder(stream, servers.settings.message_id_header) for stream in STREAMS}
    for source, records in dead_letters.pages(database, selected or Filter()):
        servers.patience.raise_if_stopped()
        total += _replay_page(servers, source, Fetch(records), decoders[named(source.stream)])
    return total


def _replay_page(servers: Servers, source: Source, page: Fetch, decoder: Decoder) -> Counts:
    schema.checked_table_id(servers.clickhouse, named(source.stream))
    counts, failed = Counts(), set[int]()
    with Writer(servers, source, lambda _: [page]) as writer:
        for batch in batches([page], decoder, writer.rows_a_batch):
            writer.store(batch)
            counts += batch.counts
            failed.update(id(reject.record) for reject in batch.rejects)
    loaded = [Reject(record, "") for record in page.records if id(record) not in failed]
    dead_letters.add(servers.clickhouse, source, loaded, "replayed")
    return counts
