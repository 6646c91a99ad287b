"""Copies rows that the log cannot give from the table in use to the incoming one."""

import polars as pl

from devstats.clickhouse import key_ranges
from devstats.clickhouse.catalog import Table
from devstats.contracts.records import StoredRecord
from devstats.decoding.decoder import POSITION, Decoder
from devstats.errors import Fatal, Refused
from devstats.loader.binding import Binding

IDS_A_QUERY = 4000


def carry_over(binding: Binding, source: Table, keys: pl.DataFrame) -> None:
    stream, servers, decoder = binding.stream, binding.servers, binding.decoder()
    id_column = stream.id_column.name
    ids = keys[id_column].unique()
    # In the table's order, so that each query reads a short stretch of it.
    ids = ids.gather(key_ranges.sort_key(ids).arg_sort())
    for first in range(0, len(ids), IDS_A_QUERY):
        servers.budget.raise_if_stopped()
        listed = ", ".join(map(repr, ids[first : first + IDS_A_QUERY]))
        rows = key_ranges.read(
            servers.clickhouse, stream, source, f"{id_column} IN ({listed})", whole_payload=True
        )
        rows = key_ranges.newest(stream, rows.join(keys, on=stream.kind.key, how="semi"))
        if "Payload" in stream.columns:
            rows = _derived_again(decoder, rows.with_columns(pl.col("Payload").fill_null("")))
        try:
            for part in rows.iter_slices(servers.settings.batch_size):
                servers.clickhouse.insert(binding.table.name, part)
        except Refused as refusal:
            raise Fatal(
                f"A row of {source.name} cannot be carried over, so nothing was swapped. "
                f"{refusal}\n"
                f"Drop that constraint from {binding.table.name}, or pass --drop-unlogged."
            ) from None


def _derived_again(decoder: Decoder, rows: pl.DataFrame) -> pl.DataFrame:
    """With the columns that each row's `Payload` gives now. One that gives none stays as it is."""
    records = [
        StoredRecord(0, 0, payload, id_)
        for id_, payload in rows.select("Id", "Payload").cast(pl.Binary).iter_rows()
    ]
    derived, kind = decoder.decode(records).rows, decoder.stream.kind
    kept = [*kind.key, kind.version_column, kind.time_column, "Payload"]
    again = derived.drop(POSITION).with_columns(rows.select(kept)[derived[POSITION]])
    as_they_are = (
        rows.with_row_index(POSITION).join(derived, on=POSITION, how="anti").drop(POSITION)
    )
    return pl.concat([again, as_they_are], how="vertical_relaxed")
