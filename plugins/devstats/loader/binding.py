"""A stream, bound to its topics and to the table that it is loaded into."""

from collections.abc import Collection
from dataclasses import dataclass

from devstats.clickhouse import catalog, table_stats
from devstats.clickhouse.catalog import Catalog, Table
from devstats.clickhouse.dead_letters import Source
from devstats.contracts import offsets
from devstats.contracts.declaration import Stream
from devstats.contracts.offsets import Marks, Origin, Owner, Witness
from devstats.decoding.decoder import Decoder
from devstats.errors import Changed
from devstats.kafka.cluster import Topic
from devstats.servers import Servers


@dataclass(frozen=True)
class Binding:
    servers: Servers
    stream: Stream
    topics: list[Topic]
    table: Table
    owner: Owner

    @property
    def live_group(self) -> str:
        return self.servers.settings.live_group(self.stream)

    @property
    def replay_group(self) -> str:
        return self.servers.settings.replay_group(self.stream)

    def decoder(self) -> Decoder:
        return Decoder(self.stream, self.servers.settings.message_id_header)

    def origin(self, topic: Topic) -> Origin:
        return Origin(topic.id, self.table.uuid, self.owner, self.table.former_id)

    def source(self, topic: Topic) -> Source:
        return Source(self.stream.name, topic.name, topic.id)

    def marks(self, group: str, topic: Topic, reset_id: str | None = None) -> Marks:
        commits = self.servers.kafka.committed(group, topic)
        return offsets.to_marks(commits, self.origin(topic), reset_id)

    def commit_replay(self, topic: Topic, marks: Marks, reset_id: str = "") -> None:
        if commits := offsets.to_commits(marks, self.origin(topic), reset_id):
            self.servers.kafka.commit(self.replay_group, topic, commits)

    def has_rows(self, witnesses: Collection[Witness]) -> bool:
        return table_stats.has_all(self.servers.clickhouse, self.stream, self.table.name, witnesses)

    def check_unchanged(self, topic: Topic | None, witnesses: Collection[Witness] = ()) -> None:
        """Raises `Changed` unless what was read and stored so far still counts."""
        if topic:
            self.servers.kafka.check_same(topic)
        database = self.servers.clickhouse
        # A standby table is filled by a mapping that need not be in force yet.
        if (
            self.table.name == self.stream.table
            and self.stream not in self.servers.mapping().streams
        ):
            raise Changed(f"The mapping of {self.stream.name} was changed. Start a new run.")
        table = f"Table {database.name}.{self.table.name}"
        if catalog.table_id(database, self.table.name) != self.table.uuid:
            raise Changed(f"{table} was dropped or replaced while it was written. Start a new run.")
        self.check_rows(witnesses)

    def check_rows(self, witnesses: Collection[Witness]) -> None:
        if not self.has_rows(witnesses):
            raise Changed(
                f"Table {self.table.name} lost rows while it was written. Start a new run."
            )


def bind(
    servers: Servers,
    stream: Stream,
    *,
    found: Catalog | None = None,
    table: str | None = None,
    topics: list[str] | None = None,
) -> Binding:
    """Raises unless the topics exist, and the table is fit to be written."""
    names = servers.settings.topics(stream) if topics is None else topics
    located = [servers.kafka.topic(name) for name in names]
    found = found or catalog.read(servers.clickhouse)
    return Binding(servers, stream, located, found.fit_table(stream, table), found.owner)
