"""Dead letters, put through today's decoder again."""

from devstats.clickhouse import dead_letters, schema
from devstats.clickhouse.dead_letters import Filter
from devstats.contracts.counts import Counts
from devstats.contracts.decoder import Decoder
from devstats.contracts.records import Fetch, Reject
from devstats.contracts.streams import STREAMS, named
from devstats.loader.batch import Batch
from devstats.loader.writer import Writer
from devstats.servers import Servers


def replay_dead_letters(servers: Servers, selected: Filter | None = None) -> Counts:
    """What loads now is closed, after its row is stored. What still fails stays open."""
    database, total = servers.clickhouse, Counts()
    servers.starting_up().clickhouse.reach()
    decoders = {stream: Decoder(stream, servers.settings.message_id_header) for stream in STREAMS}
    for source, records in dead_letters.pages(database, selected or Filter()):
        servers.patience.raise_if_stopped()
        stream, batch = named(source.stream), Batch()
        schema.checked_table_id(database, stream)
        batch.add(Fetch(records), decoders[stream])
        with Writer(servers, stream, source) as writer:
            writer.store(batch)
        failed = {id(reject.record) for reject in batch.rejects}
        loaded = [Reject(record, "") for record in records if id(record) not in failed]
        dead_letters.add(database, source, loaded, "replayed")
        total += batch.counts
    return total
