"""The views: the `.sql` files here, filled in from the mapping and the tables as they are.

A file may name another as `$name`. Files that begin with `_` are such parts, and no views.
Only nullable columns are taken from the right of a join, so a miss is NULL under any setting.
"""

import hashlib
from collections.abc import Mapping as Lookup
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from string import Template

from devstats.clickhouse.catalog import OUR_COMMENT, Table
from devstats.clickhouse.database import quoted
from devstats.clickhouse.projection import projection
from devstats.contracts.declaration import REMOVED_COLUMN, Column, Stream
from devstats.contracts.fields import BOOL
from devstats.contracts.mapping import Mapping
from devstats.contracts.streams import BUILT_IN

LEVELS = {"project": "ProjectId", "building": "BuildingId"}


@dataclass(frozen=True)
class Views:
    mapping: Mapping
    tables: Lookup[str, Table]
    """The stream tables that exist. The others are taken to be as the mapping declares them."""

    def definitions(self) -> dict[str, str]:
        """Each view's query, by its name."""
        names = sorted(name for name in _files() if not name.startswith("_"))
        views = {name: self.query(name) for name in names}
        # Older servers do not carry a filter on the object down to the fact table.
        for name in ("price_history", "current_price"):
            views[f"{name}_of"] = self.query(name, "{id:UUID}")
        for level, group in LEVELS.items():
            views[f"{level}_price_index"] = self.query("_price_index", group=group)
            members = self.query("_members", group=group)
            index = self.query("_price_index", members, group=group)
            views[f"{level}_price_index_of"] = (
                f"SELECT * FROM ({index}) WHERE {group} = {{id:UUID}}"
            )
            views[f"{level}_prices_as_of"] = (
                f"SELECT * FROM ({self.query('price_as_of', members)}) WHERE {group} = {{id:UUID}}"
            )
        return views

    def statements(self) -> dict[str, str]:
        """Those that make each view, unless it is there already as it should be."""
        found = {}
        for name, query in self.definitions().items():
            comment = f"{OUR_COMMENT} {hashlib.sha256(query.encode()).hexdigest()[:16]}"
            if name not in self.tables or self.tables[name].comment != comment:
                found[name] = (
                    f"CREATE OR REPLACE VIEW $db.{name} $on_cluster AS (\n{query}\n) "
                    f"COMMENT '{comment}'"
                )
        return found

    def query(self, name: str, objects: str | None = None, **words: str) -> str:
        """With `objects`, a query for ids, only those objects' facts and snapshots are read."""
        prices, flats = self.mapping.prices, self.mapping.named("PropertyObject")
        words = {
            **{part: f"(\n{text})" for part, text in _files().items()},
            **{stream.table: self._source(stream) for stream in self.mapping.dimensions},
            "objects": self._source(flats, objects),
            "all_objects": self._source(flats, final=False),
            "all_facts": self._source(prices, final=False),
            "facts": self._source(prices, objects),
            # A repeated fact does no harm where only the first of each Version is taken.
            "facts_with_repeats": self._source(prices, objects, final=False),
            "references": "\nUNION ALL\n".join(self._references(objects)),
            "fact_references": "\nUNION ALL\n".join(self._references_of(prices, objects)),
            "tenant": "TenantId" if words.get("group") == "DeveloperId" else "DeveloperId",
            "by_then": "true",
            "time_zone": f"'{self.mapping.time_zone}'",
            **self._parents(flats),
            **words,
        }
        text = _files()[name]
        while (filled := Template(text).safe_substitute(words)) != text:
            text = filled
        return text

    def _source(self, stream: Stream, objects: str | None = None, final: bool = True) -> str:
        """The stream's rows, with the built-in columns in their built-in types."""
        built_in = next((s for s in BUILT_IN.streams if s.name == stream.name), stream)
        columns = {**stream.columns, **built_in.columns}
        table = self.tables.get(stream.table) or as_declared(stream)
        if REMOVED_COLUMN not in columns:
            # The table may keep this column from an earlier mapping.
            kept = {name: kind for name, kind in table.columns.items() if name != REMOVED_COLUMN}
            table = replace(table, columns=kept)
            columns[REMOVED_COLUMN] = Column(REMOVED_COLUMN, BOOL)
        wanted = [
            column
            for column in columns.values()
            if column.name != "Payload"
            and (
                column.is_built_in
                or column.refers
                or column.name in ("Name", REMOVED_COLUMN)
                or column in stream.kind.own_columns
            )
        ]
        rows = projection(stream, table, wanted, final)
        if objects is None:
            return rows
        return f"(SELECT * FROM {rows} WHERE {stream.kind.key[0]} IN ({objects}))"

    def _references(self, objects: str | None) -> list[str]:
        return [
            arm
            for stream in self.mapping.streams
            for arm in self._references_of(stream, objects if stream.kind.is_history else None)
        ]

    def _references_of(self, stream: Stream, objects: str | None) -> list[str]:
        rows = self._source(stream, objects, final=not stream.kind.is_history)
        return [
            f"""SELECT '{column.refers}' AS Dimension,
                       assumeNotNull({quoted(column.name)}) AS Missing,
                       '{stream.table}' AS Referrer, {stream.kind.key[0]} AS ReferrerId,
                       {stream.kind.time_column} AS ReferredAt
                FROM {rows} WHERE {quoted(column.name)} IS NOT NULL
                  AND Missing NOT IN (SELECT Id FROM {self._ids(stream, column, objects)})"""
            for column in stream.fields
            if column.refers
        ]

    def _ids(self, stream: Stream, column: Column, objects: str | None) -> str:
        is_the_object = column is stream.id_column
        parent = self.mapping.named(str(column.refers))
        return self._source(parent, objects if is_the_object else None, final=False)

    def _parents(self, flats: Stream) -> dict[str, str]:
        """The hierarchy view's id and name of each parent, and the joins that find the names."""
        selected, joins = [], []
        taken = set(flats.columns)
        for number, column in enumerate(c for c in flats.fields if c.refers):
            parent = self.mapping.named(str(column.refers))
            name, reference = f"{column.name.removesuffix('Id')}Name", quoted(column.name)
            selected.append(f"o.{reference} AS {reference}")
            if "Name" in parent.columns and name not in taken:
                taken.add(name)
                selected.append(f"p{number}.Name AS {quoted(name)}")
                joins.append(
                    f"LEFT JOIN ${parent.table} AS p{number} ON p{number}.Id = o.{reference}"
                )
        return {"parents": ",\n    ".join(selected), "parent_joins": "\n".join(joins)}


def as_declared(stream: Stream) -> Table:
    columns = {name: stream.sql_type(column) for name, column in stream.columns.items()}
    return Table(stream.table, engine_full="ReplacingMergeTree", columns=columns)


@cache
def _files() -> dict[str, str]:
    found = [file for file in files(__package__).iterdir() if file.name.endswith(".sql")]
    return {file.name.removesuffix(".sql"): file.read_text("utf-8") for file in found}
