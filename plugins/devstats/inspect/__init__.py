"""Shows how a sample of each topic's records is read. It needs no tables, and writes nothing."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from devstats.contracts.declaration import Stream
from devstats.contracts.mapping import Mapping, parse, select
from devstats.contracts.records import Record
from devstats.decoding.decoder import Decoder
from devstats.decoding.survey import Survey, survey
from devstats.errors import Missing
from devstats.inspect.suggestion import improved
from devstats.kafka.range_reader import sample
from devstats.servers import Servers

SAMPLE_RECORDS = 1000


@dataclass(frozen=True)
class Inspection:
    surveys: list[Survey]
    missing_topics: list[str]
    unreadable: list[str]
    """The streams whose records give no row, even with the suggested mapping."""
    suggestion: str = field(repr=False)
    """A mapping file: the one that was used, with what the sample says that it lacks."""


def inspect(
    servers: Servers, streams: Iterable[str] | None = None, mapping: str | None = None
) -> Inspection:
    """`mapping` is a mapping file's text to try. Without it, the one in force is used."""
    used = _in_force(servers) if mapping is None else parse(mapping)
    chosen = select(streams, used.streams)
    servers.starting_up().kafka.reach()
    surveys, missing, unreadable, suggestion = [], list[str](), [], used
    for stream in chosen:
        records = _sample(servers, stream, missing)
        surveys.append(survey(Decoder(stream, servers.settings.message_id_header), records))
        suggestion = improved(suggestion, stream.name, records)
        decoded = Decoder(suggestion.named(stream.name)).decode(records, explain=True)
        if decoded.rejects and decoded.rows.is_empty():
            unreadable.append(stream.name)
    return Inspection(surveys, missing, unreadable, suggestion.text)


def _in_force(servers: Servers) -> Mapping:
    try:
        return servers.starting_up().mapping()
    except Missing:
        return parse()


def _sample(servers: Servers, stream: Stream, missing: list[str]) -> list[Record]:
    records, group = [], servers.settings.replay_group(stream)
    for name in servers.settings.topics(stream):
        try:
            records += sample(servers.kafka, group, servers.kafka.topic(name), SAMPLE_RECORDS)
        except Missing:
            missing.append(name)
    return records
