"""Rows kept on disk, so that memory does not grow with the log."""

import pickle
import tempfile
from collections.abc import Iterator
from typing import IO

import polars as pl

from devstats.clickhouse.key_ranges import KeyRange, sample_step, sort_key

ROWS_A_RUN = 100_000


class Spill:
    """Takes rows in any order, and gives them back by ranges of ids."""

    def __init__(self, id_column: str, no_rows: pl.DataFrame) -> None:
        self._id_column, self._no_rows = id_column, no_rows
        self._file: IO[bytes] = tempfile.TemporaryFile()  # noqa: SIM115
        self._runs: list[list[int]] = []
        """Places in the file. A *run* is as many rows as are sorted into ranges at once."""
        self._room_in_run = 0
        self._samples = [no_rows[id_column]]

    @property
    def sample_ids(self) -> pl.Series:
        return pl.concat(self._samples)

    def add(self, rows: pl.DataFrame) -> None:
        sampled = rows[self._id_column].sample(
            len(rows) // sample_step() + 1, with_replacement=True, seed=len(self._samples)
        )
        self._samples.append(pl.Series(self._id_column, sampled.to_list()))
        if self._room_in_run <= 0:
            self._runs.append([])
            self._room_in_run = ROWS_A_RUN
        self._runs[-1].append(self._write(rows))
        self._room_in_run -= len(rows)

    def by_range(self, ranges: list[KeyRange]) -> Iterator[pl.DataFrame]:
        ends = sort_key(pl.Series([key_range.last for key_range in ranges[:-1]], dtype=pl.String))
        pieces: list[list[int]] = [[] for _ in ranges]
        for run in self._runs:
            for number, place in self._split(run, ends).items():
                pieces[number].append(place)
        return map(self._read, pieces)

    def close(self) -> None:
        self._file.close()

    def _split(self, run: list[int], ends: pl.Series) -> dict[int, int]:
        """Writes the run again, a piece for each range. Returns each piece's place."""
        rows = self._read(run)
        numbers = ends.search_sorted(sort_key(rows[self._id_column]), side="left")
        pieces = rows.with_columns(_=numbers).partition_by("_", as_dict=True, include_key=False)
        return {number: self._write(piece) for (number,), piece in pieces.items()}

    def _write(self, rows: pl.DataFrame) -> int:
        place = self._file.seek(0, 2)
        pickle.dump(rows, self._file)
        return place

    def _read(self, places: list[int]) -> pl.DataFrame:
        parts = [self._no_rows]
        for place in places:
            self._file.seek(place)
            parts.append(pickle.load(self._file))
        return pl.concat(parts, rechunk=True)
