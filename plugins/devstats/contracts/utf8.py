"""Columns of bytes as text."""

import polars as pl


def as_text(column: pl.Series) -> pl.Series:
    """Null where the bytes are not UTF-8. A cast alone would fail the whole column for one."""
    try:
        return column.cast(pl.String)
    except pl.exceptions.ComputeError:
        return pl.Series(column.name, list(map(_decoded, column)), dtype=pl.String)


def _decoded(value: bytes | None) -> str | None:
    try:
        return None if value is None else value.decode()
    except UnicodeDecodeError:
        return None
