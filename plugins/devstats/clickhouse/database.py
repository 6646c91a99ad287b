"""Statements against our database, with the settings that the promise rests on."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from string import Template
from typing import Any, Self, TypeVar

import msgspec
from clickhouse_connect.driver import Client, exceptions
from clickhouse_connect.driver.external import ExternalData
from pydantic.alias_generators import to_snake

from devstats.clickhouse.connection import Connection
from devstats.clickhouse.driver_errors import translate
from devstats.errors import DevstatsError
from devstats.retry import Patience

T = TypeVar("T")
_snake = cache(to_snake)

INSERT_SETTINGS = {
    # An acknowledged insert must be on disk.
    "async_insert": 0,
    # With deduplication, replaying deleted rows succeeds and stores nothing.
    "insert_deduplicate": 0,
    "deduplicate_insert": "disable",
    "input_format_json_read_objects_as_strings": 1,
    "input_format_allow_errors_num": 0,
    "input_format_allow_errors_ratio": 0,
    "date_time_input_format": "best_effort",
}
SELECT_SETTINGS = {
    "date_time_input_format": "best_effort",
    "date_time_output_format": "iso",
    "output_format_json_quote_64bit_integers": 0,
    "output_format_json_quote_decimals": 1,
    "output_format_decimal_trailing_zeros": 1,
    "join_use_nulls": 1,
    "select_sequential_consistency": 1,
    "use_query_cache": 0,
}


@dataclass(frozen=True)
class Database:
    """In SQL, `$db` stands for the database and `{name:Type}` for a value."""

    connection: Connection
    name: str
    patience: Patience

    def without_retries(self) -> Self:
        return replace(self, patience=replace(self.patience, seconds=0))

    def reach(self) -> None:
        self.call(lambda client: client.command("SELECT 1"))

    def select(
        self, row_type: type[T], sql: str, external: ExternalData | None = None, /, **values: object
    ) -> list[T]:
        """Rows as dicts, or as structs whose `run_id` takes the column `RunId`."""

        def action(client: Client) -> bytes:
            settings = _known(client, SELECT_SETTINGS)
            return client.raw_query(
                self.qualify(sql), values, settings, "JSONEachRow", True, external
            )

        rows = msgspec.json.Decoder().decode_lines(self.call(action))
        if issubclass(row_type, msgspec.Struct):
            rows = [{_snake(name): value for name, value in row.items()} for row in rows]
        return [msgspec.convert(row, row_type, strict=False) for row in rows]

    def execute(self, sql: str, /, **values: object) -> None:
        self.call(
            lambda client: client.command(
                self.qualify(sql), values, settings=_known(client, INSERT_SETTINGS)
            )
        )

    def insert(self, table: str, rows: Sequence[Mapping[str, object]]) -> None:
        lines = (msgspec.json.encode(list(row.values())) for row in rows)
        self.insert_lines(table, list(rows[0]), lines)

    def insert_lines(
        self,
        table: str,
        columns: Sequence[str],
        lines: Iterable[bytes],
        on_error: Callable[[DevstatsError], None] = lambda _: None,
    ) -> None:
        """Each line is a JSON array of the columns' values."""
        name, body = self.qualify(f"$db.{table}"), b"\n".join(lines)
        self.call(
            lambda client: client.raw_insert(
                name, columns, body, _known(client, INSERT_SETTINGS), "JSONCompactEachRow"
            ),
            on_error,
        )

    def insert_binary(self, table: str, types: Mapping[str, str], rows: list[list[Any]]) -> None:
        """For values that JSON cannot carry."""
        self.call(
            lambda client: client.insert(
                table,
                rows,
                column_names=list(types),
                column_type_names=list(types.values()),
                database=self.name,
                settings=_known(client, INSERT_SETTINGS),
            )
        )

    def qualify(self, sql: str) -> str:
        return Template(sql).safe_substitute(db=f"`{self.name}`")

    def call(
        self,
        action: Callable[[Client], T],
        on_error: Callable[[DevstatsError], None] = lambda _: None,
    ) -> T:
        def attempt() -> T:
            try:
                return action(self.connection.client())
            except exceptions.Error as failure:
                error = translate(failure, self.connection.address)
            on_error(error)
            raise error

        return self.patience.retry(attempt)


def _known(client: Client, settings: Mapping[str, object]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if name in client.server_settings}
