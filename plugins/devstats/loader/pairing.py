"""Pairs the rows that the log gives with the rows of a table, and says how each pair differs.

The result has a row for each key, with the key's columns and these:

- `LOGGED`, `STORED`: the Version on each side, or null;
- `COLUMNS`: the columns whose values differ, if both sides have the key;
- `KIND`: equal, missing, stale, damaged, ahead or unlogged;
- `CONFLICT`: whether two logged records of that Version differ;
- the log side's other columns, such as where its record is.
"""

import polars as pl

from devstats.contracts.declaration import ARRIVAL_COLUMNS, Stream

# No column of a table can have these names.
LOGGED, STORED, KIND, COLUMNS = "#logged", "#stored", "#kind", "#columns"
CONFLICT, DIFFERS = "#conflict", "#differs"
TOPIC, PARTITION, OFFSET = "#topic", "#partition", "#offset"
IS_REFUSED = "#refused"
"""A logged row that the server refused. It can explain a stored row, but need not be stored."""
MESSAGE_ID_COLUMNS = ("FactId", "SourceEventId")


def pair(stream: Stream, logged: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    key, version = list(stream.kind.key), stream.kind.version_column
    compared = [name for name in stream.columns if name not in (*key, version, *ARRIVAL_COLUMNS)]
    logged = _standing(stream, logged, stored).with_columns(pl.col(version).alias(LOGGED))
    pairs = logged.join(
        stored.with_columns(pl.col(version).alias(STORED)),
        on=key,
        how="full",
        coalesce=True,
        suffix="#stored",
    )
    differs = {name: pl.col(name).ne_missing(pl.col(f"{name}#stored")) for name in compared}
    on_both_sides = pl.col(LOGGED).is_not_null() & pl.col(STORED).is_not_null()
    pairs = pairs.with_columns((on_both_sides & pl.any_horizontal(differs.values())).alias(DIFFERS))
    pairs = _one_for_each_key(stream, pairs, compared)

    kind = (
        pl.when(pl.col(STORED).is_null()).then(pl.lit("missing"))
        .when(_is_ahead(stream, pairs, compared)).then(pl.lit("ahead"))
        .when(pl.col(LOGGED).is_null()).then(pl.lit("unlogged"))
        .when(pl.col(STORED) < pl.col(LOGGED)).then(pl.lit("stale"))
        .when(DIFFERS).then(pl.lit("damaged"))
        .otherwise(pl.lit("equal"))
    )  # fmt: skip
    names = [pl.when(pl.col(DIFFERS) & test).then(pl.lit(name)) for name, test in differs.items()]
    no_names = pl.lit([], pl.List(pl.String))
    columns = pl.concat_list(names).list.drop_nulls() if pairs[DIFFERS].any() else no_names
    return pairs.with_columns(kind.alias(KIND), columns.alias(COLUMNS))


def _standing(stream: Stream, logged: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    """Each key's logged rows of its highest Version."""
    key, version = list(stream.kind.key), stream.kind.version_column
    if IS_REFUSED in logged.columns and logged[IS_REFUSED].any():
        since_stored = logged.filter(IS_REFUSED).join(stored, on=list({*key, version}), how="semi")
        logged = pl.concat([logged.filter(~pl.col(IS_REFUSED)), since_stored])
    if stream.kind.is_history:
        return logged
    return logged.filter(pl.col(version) == pl.col(version).max().over(key))


def _one_for_each_key(stream: Stream, pairs: pl.DataFrame, compared: list[str]) -> pl.DataFrame:
    """Of several records with one key, the one that the table has, or else should have."""
    key = list(stream.kind.key)
    is_repeated = pairs.select(key).is_duplicated()
    single = pairs.with_columns(pl.lit(False).alias(CONFLICT))
    if not is_repeated.any():
        return single
    # A snapshot's resend has its own Kafka time, so perhaps another UpsertedAt: no conflict.
    content = pl.struct(compared if stream.kind.is_history else ["Payload"])
    arrival = (
        [pl.col(name) for name in ARRIVAL_COLUMNS] if stream.kind.is_history else [-pl.col(OFFSET)]
    )
    repeated = pairs.filter(is_repeated).with_columns(
        (content.n_unique().over(key) > 1).alias(CONFLICT)
    )
    best = repeated.sort(DIFFERS, *arrival).unique(key, keep="first")
    return pl.concat([single.filter(~is_repeated), best])


def _is_ahead(stream: Stream, pairs: pl.DataFrame, compared: list[str]) -> pl.Expr:
    """Whether the table has a Version that the log, as it is now, cannot explain."""
    if not stream.kind.is_history:
        return pl.col(STORED) > pl.col(LOGGED)
    if not pairs[LOGGED].has_nulls():
        return pl.lit(False)
    id_column, version = stream.kind.key[0], stream.kind.version_column
    # Retention takes an object's oldest facts first, so from there on the log should have all.
    is_in_logged_span = pl.col(STORED) >= pl.col(LOGGED).min().over(id_column)
    # The same event under another message id, as from a topic that was since retired.
    event = [
        name
        for name in compared
        if name not in MESSAGE_ID_COLUMNS and stream.columns[name].need != "optional"
    ]
    logged_events = (
        pl.struct(id_column, version, *event).hash().filter(pl.col(LOGGED).is_not_null())
    )
    stored_values = [pl.col(f"{name}#stored").alias(name) for name in event]
    stored_event = pl.struct(id_column, version, *stored_values).hash()
    return (
        pl.col(LOGGED).is_null() & is_in_logged_span & ~stored_event.is_in(logged_events.implode())
    )


def is_invented(stream: Stream, is_log_whole: bool) -> pl.Expr:
    """Whether a row is ahead of the log, with proof that no dropped record can be behind it."""
    has_a_lower_versions_payload = (
        pl.lit(False) if stream.kind.is_history else ~pl.col(COLUMNS).list.contains("Payload")
    )
    return (pl.col(KIND) == "ahead") & (has_a_lower_versions_payload | is_log_whole)
