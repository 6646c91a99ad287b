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
        self._waiting: list[pl.DataFrame] = []
        self._runs: list[int] = []
        self._samples = [no_rows[id_column]]

    @property
    def sample_ids(self) -> pl.Series:
        return pl.concat(self._samples)

    def add(self, rows: pl.DataFrame) -> None:
        sampled = rows[self._id_column].sample(
            len(rows) // sample_step() + 1, with_replacement=True, seed=len(self._samples)
        )
        self._samples.append(pl.Series(self._id_column, sampled.to_list()))
        self._waiting.append(rows)
        if sum(map(len, self._waiting)) >= ROWS_A_RUN:
            self._runs.append(self._write(pl.concat(self._waiting)))
            self._waiting = []

    def by_range(self, ranges: list[KeyRange]) -> Iterator[pl.DataFrame]:
        ends = sort_key(pl.Series([key_range.last for key_range in ranges[:-1]], dtype=pl.String))
        pieces: list[list[int]] = [[] for _ in ranges]
        for run in self._all_runs():
            numbers = ends.search_sorted(sort_key(run[self._id_column]), side="left")
            parts = run.with_columns(numbers.alias("_")).partition_by(
                "_", as_dict=True, include_key=False
            )
            for (number,), piece in parts.items():
                pieces[number].append(self._write(piece))
        for places in pieces:
            yield pl.concat([self._no_rows, *map(self._read, places)], rechunk=True)

    def close(self) -> None:
        self._file.close()

    def _all_runs(self) -> Iterator[pl.DataFrame]:
        if self._waiting:
            last, self._waiting = pl.concat(self._waiting), []
            yield last
            del last
        yield from map(self._read, self._runs)

    def _write(self, rows: pl.DataFrame) -> int:
        place = self._file.seek(0, 2)
        pickle.dump(rows, self._file)
        return place

    def _read(self, place: int) -> pl.DataFrame:
        self._file.seek(place)
        rows: pl.DataFrame = pickle.load(self._file)
        return rows
