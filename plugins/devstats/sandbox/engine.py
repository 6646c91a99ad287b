"""The embedded ClickHouse engine, with the per-request settings and tables of a server."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import chdb

INSERT_WITH_DATA = re.compile(rb"\s*(INSERT\s+INTO\s[^\n]*?)\s+FORMAT\s+(\w+)[ \t]*\n", re.I)


@dataclass(frozen=True)
class ExternalTable:
    name: str
    structure: str
    format: str
    data: bytes


@dataclass(frozen=True)
class Statement:
    text: bytes
    settings: Mapping[str, str]
    parameters: Mapping[str, str]
    tables: Sequence[ExternalTable]
    format: str


class Engine:
    def __init__(self, folder: Path) -> None:
        self._folder = str(folder)
        self._idle: defaultdict[frozenset[tuple[str, str]], list[Any]] = defaultdict(list)
        # The engine lives as long as one connection does.
        self._anchor = chdb.connect(self._folder)

    def execute(self, statement: Statement) -> tuple[bytes, int]:
        """The result, and the number of rows written."""
        with self._connection(statement.settings) as connection:
            if insert := INSERT_WITH_DATA.match(statement.text):
                data = statement.text[insert.end() :]
                return b"", _insert(connection, insert[1].decode(), insert[2].decode(), data)
            with _external(connection, statement.tables):
                result = connection.query(
                    statement.text.decode(), statement.format, params=dict(statement.parameters)
                )
                return result.bytes(), result.rows_written()

    @contextmanager
    def _connection(self, settings: Mapping[str, str]) -> Iterator[Any]:
        idle = self._idle[frozenset(settings.items())]
        try:
            connection = idle.pop()
        except IndexError:
            connection = chdb.connect(self._folder)
            for name, value in settings.items():
                command = (
                    "USE {v:Identifier}" if name == "database" else f"SET `{name}`={{v:String}}"
                )
                connection.query(command, params={"v": value})
        try:
            yield connection
        finally:
            idle.append(connection)


def _insert(connection: Any, head: str, data_format: str, data: bytes) -> int:
    with connection.send_insert(head, data_format) as stream:
        stream.append(data)
        return int(stream.finish().rows_written)


@contextmanager
def _external(connection: Any, tables: Sequence[ExternalTable]) -> Iterator[None]:
    try:
        for table in tables:
            connection.query(f"CREATE TEMPORARY TABLE `{table.name}` ({table.structure})")
            _insert(connection, f"INSERT INTO `{table.name}`", table.format, table.data)
        yield
    finally:
        for table in tables:
            connection.query(f"DROP TEMPORARY TABLE IF EXISTS `{table.name}`")
