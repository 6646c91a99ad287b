"""What became of the records that were read."""

from dataclasses import astuple, dataclass


@dataclass
class Counts:
    read: int = 0
    written: int = 0
    superseded: int = 0
    rejected: int = 0
    tombstones: int = 0
    nulled: int = 0
    """Values, not records: those that their column could not hold."""
    insert_errors: int = 0

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    @property
    def unaccounted(self) -> int:
        return self.read - self.written - self.superseded - self.rejected - self.tombstones


@dataclass(frozen=True)
class Progress:
    """One report to the front's callback."""

    stream: str
    counts: Counts
    """Since the last report."""
    lag: int | None = None
    """Offsets left before the checkpoint; None where reading has no end."""
