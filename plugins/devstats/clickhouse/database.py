"""Statements against our database. Each answer is checked to be ClickHouse's own.

Settings travel in a statement's text, not beside it, so a proxy cannot drop them.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, is_dataclass, replace
from functools import cache
from string import Template
from typing import Any, Self

import msgspec
import polars as pl
from clickhouse_connect.driver import Client, exceptions
from clickhouse_connect.driver.summary import QuerySummary
from pydantic.alias_generators import to_snake

from devstats.clickhouse.connection import Connection
from devstats.clickhouse.driver_errors import NotClickHouse, translate
from devstats.errors import DevstatsError, TooLarge
from devstats.runtime.retry import RetryBudget

type OnError = Callable[[DevstatsError], None]

INSERT_SETTINGS = {
    # An acknowledged insert must be on disk.
    "async_insert": 0,
    # With deduplication, replaying deleted rows succeeds and stores nothing.
    "insert_deduplicate": 0,
    "deduplicate_insert": "disable",
}
SELECT_SETTINGS = {"select_sequential_consistency": 1, "use_query_cache": 0}
JSON_SETTINGS = SELECT_SETTINGS | {
    "date_time_output_format": "iso",
    "output_format_json_quote_64bit_integers": 0,
    "output_format_json_quote_decimals": 1,
    "output_format_decimal_trailing_zeros": 1,
}
# A String column may hold any bytes, so it is read as bytes.
ARROW_SETTINGS = SELECT_SETTINGS | {"output_format_arrow_string_as_string": 0}
ARROW_MAGIC = b"ARROW1"

_snake = cache(to_snake)


@dataclass(frozen=True)
class _Answer:
    data: list[dict[str, Any]]
    rows: int
    exception: str = ""


@dataclass(frozen=True)
class Database:
    """In SQL, `$db` stands for the database and `{name:Type}` for a value."""

    connection: Connection
    name: str
    budget: RetryBudget

    def without_retries(self) -> Self:
        return replace(self, budget=replace(self.budget, seconds=0))

    def reach(self) -> None:
        self.value("SELECT 1")

    def check_settings(self) -> None:
        """Raises if the user's profile forbids the settings that an insert needs."""
        self.call(lambda client: client.command(f"SELECT 1 {_clause(client, INSERT_SETTINGS)}"))

    def select[T](self, row_type: type[T], sql: str, /, **values: object) -> list[T]:
        """Rows as dicts, or as dataclasses whose `run_id` takes the column `RunId`."""

        def action(client: Client) -> list[dict[str, Any]]:
            text = f"{self.qualify(sql)}\nFORMAT JSON {_clause(client, JSON_SETTINGS)}"
            try:
                answer = msgspec.json.decode(client.raw_query(text, values), type=_Answer)
            except msgspec.DecodeError, UnicodeDecodeError:
                raise NotClickHouse from None
            if answer.exception:
                raise NotClickHouse(f": the result broke off with {answer.exception[:300]}")
            return answer.data

        rows = self.call(action)
        if is_dataclass(row_type):
            rows = [{_snake(name): value for name, value in row.items()} for row in rows]
        return [msgspec.convert(row, row_type, strict=False) for row in rows]

    def value(self, sql: str, /, **values: object) -> Any:
        """The first column of the first row, or None."""
        return next((next(iter(row.values())) for row in self.select(dict, sql, **values)), None)

    def frame(self, sql: str, /, **values: object) -> pl.DataFrame:
        def action(client: Client) -> pl.DataFrame:
            text = f"{self.qualify(sql)}\nFORMAT Arrow {_clause(client, ARROW_SETTINGS)}"
            answer = client.raw_query(text, values)
            if not (answer.startswith(ARROW_MAGIC) and answer.endswith(ARROW_MAGIC)):
                raise NotClickHouse
            return pl.read_ipc(answer)

        return self.call(action)

    def execute(self, sql: str, /, **values: object) -> None:
        """For statements that return no rows. `$insert_settings` stands for an insert's."""

        def action(client: Client) -> None:
            text = self.qualify(sql, insert_settings=_clause(client, INSERT_SETTINGS))
            answer = client.command(text, values)
            is_summary = isinstance(answer, QuerySummary) and "written_rows" in answer.summary
            # A statement for a cluster is answered with a line for each host.
            if not is_summary and "ON CLUSTER" not in text and not str(answer)[:1].isalnum():
                raise NotClickHouse

        self.call(action)

    def insert_row(self, table: str, row: Mapping[str, object]) -> None:
        line = msgspec.json.encode(list(row.values()))
        self._insert(table, row, "JSONCompactEachRow", line, rows=1)

    def insert(self, table: str, rows: pl.DataFrame, on_error: OnError = lambda _: None) -> None:
        """In several requests, if a proxy refuses one as too large."""
        if rows.is_empty():
            return None
        body = rows.write_ipc_stream(None, compat_level=pl.CompatLevel.oldest()).getvalue()
        if len(body) <= self.connection.max_request_bytes or len(rows) == 1:
            try:
                return self._insert(table, rows.columns, "ArrowStream", body, len(rows), on_error)
            except TooLarge:
                if len(rows) == 1:
                    raise
                self.connection.max_request_bytes = len(body) * 0.8
        del body
        self.insert(table, rows[: len(rows) // 2], on_error)
        self.insert(table, rows[len(rows) // 2 :], on_error)
        return None

    def qualify(self, sql: str, **words: str) -> str:
        return Template(sql).safe_substitute(db=quoted(self.name), **words)

    def call[T](self, action: Callable[[Client], T], on_error: OnError = lambda _: None) -> T:
        def attempt() -> T:
            try:
                return action(self.connection.client())
            except exceptions.Error as failure:
                error = translate(failure, self.connection.address)
            on_error(error)
            raise error

        return self.budget.retry(attempt)

    def _insert(
        self,
        table: str,
        columns: Iterable[str],
        data_format: str,
        body: bytes,
        rows: int,
        on_error: OnError = lambda _: None,
    ) -> None:
        target = f"{quoted(self.name)}.{table} ({', '.join(map(quoted, columns))})"

        def action(client: Client) -> None:
            head = f"INSERT INTO {target} {_clause(client, INSERT_SETTINGS)} FORMAT {data_format}\n"
            written = client.raw_insert("", insert_block=head.encode() + body).written_rows
            # Materialized views add their own rows to the count.
            if written < rows:
                raise NotClickHouse(f": it reports {written} of {rows} rows as written")

        self.call(action, on_error)


def quoted(name: str) -> str:
    """Our settings and the mapping allow no backtick or backslash in a name."""
    return f"`{name}`"


def _clause(client: Client, settings: Mapping[str, object]) -> str:
    known = [
        f"{name} = {value!r}" for name, value in settings.items() if name in client.server_settings
    ]
    return f"SETTINGS {', '.join(known)}" if known else ""
