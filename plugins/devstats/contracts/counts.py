"""What became of the records that were read."""

from dataclasses import dataclass, fields


@dataclass(frozen=True, kw_only=True)
class Counts:
    read: int = 0
    written: int = 0
    superseded: int = 0
    """Snapshots that were left out because a later one of the same Id is stored."""
    rejected: int = 0
    tombstones: int = 0
    nulled: int = 0
    """Values, not records: those that their column could not hold."""
    insert_errors: int = 0

    def __add__(self, other: Counts) -> Counts:
        return Counts(**{name: getattr(self, name) + getattr(other, name) for name in COUNT_NAMES})

    @property
    def unaccounted(self) -> int:
        return self.read - self.written - self.superseded - self.rejected - self.tombstones


COUNT_NAMES = tuple(count.name for count in fields(Counts))


@dataclass(frozen=True)
class Progress:
    """One report to the caller's `on_progress`."""

    stream: str
    counts: Counts
    """Since the last report."""
    lag: int | None = None
    """Offsets left before the checkpoint; None where reading has no end."""
