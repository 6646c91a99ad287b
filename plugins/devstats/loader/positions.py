"""Where a stream's two groups stand, and whether their commits can be believed."""

from dataclasses import dataclass

from devstats.clickhouse import catalog, load_errors
from devstats.contracts import offsets
from devstats.contracts.offsets import Bounds, Commit, Marks
from devstats.errors import GroupTaken
from devstats.kafka.cluster import Topic
from devstats.loader.binding import Binding


@dataclass(frozen=True)
class Positions:
    own: Marks
    """The live group's commits that count."""
    replayed: Marks
    """The replay group's."""
    log: dict[int, Bounds]
    has_lost_rows: bool
    """Whether commits were left out because the table no longer has their rows."""

    @property
    def live(self) -> Marks:
        """Where the live group stands, or would start."""
        return offsets.live_starts(self.own, self.replayed, self.log)


def positions(binding: Binding, topic: Topic) -> Positions:
    committed = [
        binding.marks(group, topic) for group in (binding.live_group, binding.replay_group)
    ]
    own, replayed = (marks if _has_rows(binding, marks) else {} for marks in committed)
    # After the commits: a busy group's commit would lie beyond bounds that were read before it.
    log = binding.servers.kafka.bounds(topic)
    return Positions(own, replayed, log, has_lost_rows=[own, replayed] != committed)


def note_rows_beyond_replay(binding: Binding, found: Positions) -> None:
    """Call it before commits are overwritten, since they are the only trace of the loss."""
    if found.has_lost_rows and any(bounds.start for bounds in found.log.values()):
        error = (
            f"Table {binding.table.name} lost rows, and retention has cut the log, "
            "so a replay may not bring them all back."
        )
        load_errors.record(binding.servers.clickhouse, "records-lost", binding.stream.name, error)


def check_owner(binding: Binding, topic: Topic) -> None:
    """Two databases in one group would each get a part of the records."""
    for group in (binding.live_group, binding.replay_group):
        commits = binding.servers.kafka.committed(group, topic)
        # If two began at the same instant, the first partition's commit decides between them.
        if commits and (other := _other_owner(binding, group, commits[min(commits)])):
            raise GroupTaken(
                f"Group {group} belongs to another database, {other}.\n"
                "Give this one a DEVSTATS_GROUP_PREFIX of its own. "
                "If the other is gone for good, delete its groups in Kafka instead."
            )


def _other_owner(binding: Binding, group: str, commit: Commit) -> str | None:
    if (said := offsets.metadata_of(commit)) is None:
        return None
    if said.owner:
        return None if said.owner.is_same(binding.owner) else said.owner.place.partition("/")[2]
    # A commit of the first release names only its table.
    database = binding.servers.clickhouse
    if said.table in (binding.table.uuid, binding.table.former_id):
        return None
    if name := catalog.database_of(database, said.table):
        return None if name == database.name else name
    return "on another server" if binding.servers.kafka.has_members(group) else None


def _has_rows(binding: Binding, marks: Marks) -> bool:
    return binding.has_rows({mark.witness for mark in marks.values() if mark.witness})
