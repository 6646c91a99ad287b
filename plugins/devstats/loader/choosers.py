"""Which snapshots of a window need decoding. A chooser sees the window from its end backwards."""

from collections.abc import Iterator

import polars as pl


class NewestOnly:
    """Each Id's last snapshot of its highest Version."""

    def __init__(self) -> None:
        self._highest: dict[str, int] = {}

    def __call__(self, identities: pl.DataFrame) -> pl.Series:
        highest, chosen = self._highest, {}
        for position, id_, version in _backwards(identities):
            if version > highest.get(id_, -1):
                highest[id_], chosen[id_] = version, position
        return pl.Series(list(chosen.values()), dtype=pl.UInt32)


class NewestWithTies:
    """Every snapshot that no later one exceeds in Version."""

    def __init__(self) -> None:
        self._highest: dict[str, int] = {}

    def __call__(self, identities: pl.DataFrame) -> pl.Series:
        highest, chosen = self._highest, []
        for position, id_, version in _backwards(identities):
            if version >= highest.get(id_, -1):
                highest[id_] = version
                chosen.append(position)
        return pl.Series(chosen, dtype=pl.UInt32)


def _backwards(identities: pl.DataFrame) -> Iterator[tuple[int, str, int]]:
    positions, ids, versions = (reversed(column.to_list()) for column in identities)
    return zip(positions, ids, versions, strict=True)
