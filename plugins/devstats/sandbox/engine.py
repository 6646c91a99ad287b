"""The embedded ClickHouse engine, with the per-request users and settings of a server."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import chdb

INSERT_WITH_DATA = re.compile(rb"\s*(INSERT\s+INTO\s[^\n]*?)\s+FORMAT\s+(\w+)[ \t]*\n", re.I)
DEFAULT_USER = "default"
# Lets users, grants and row policies work as on a server. They last until the engine stops.
CONFIG = """<clickhouse>
<user_directories><users_xml><path>{path}</path></users_xml><memory/></user_directories>
<access_control_improvements>
<allow_impersonate_user>true</allow_impersonate_user>
</access_control_improvements>
<profiles><default/></profiles><quotas><default/></quotas>
<users><default><no_password/><profile>default</profile><quota>default</quota>
<access_management>1</access_management><named_collection_control>1</named_collection_control></default></users>
</clickhouse>"""


@dataclass(frozen=True)
class Statement:
    text: bytes
    user: str
    settings: Mapping[str, str]
    parameters: Mapping[str, str]
    format: str


class Engine:
    def __init__(self, folder: Path) -> None:
        config = folder.with_suffix(".xml")
        config.write_text(CONFIG.format(path=config.name))
        self._address = f"{folder.name}?config-file={config.name}"
        self._idle: defaultdict[object, list[Any]] = defaultdict(list)
        # The engine lives as long as one connection does.
        self._anchor = chdb.connect(self._address)

    def execute(self, statement: Statement) -> tuple[bytes, int]:
        """The result, and the number of rows written."""
        with self._connection(statement) as connection:
            if insert := INSERT_WITH_DATA.match(statement.text):
                with connection.send_insert(insert[1].decode(), insert[2].decode()) as stream:
                    stream.append(statement.text[insert.end() :])
                    return b"", int(stream.finish().rows_written)
            parameters = dict(statement.parameters)
            result = connection.query(statement.text.decode(), statement.format, params=parameters)
            return result.bytes(), result.rows_written()

    @contextmanager
    def _connection(self, statement: Statement) -> Iterator[Any]:
        idle = self._idle[statement.user, frozenset(statement.settings.items())]
        try:
            connection = idle.pop()
        except IndexError:
            connection = chdb.connect(self._address)
            if statement.user != DEFAULT_USER:
                connection.query(f"EXECUTE AS `{statement.user}`")
            for name, value in statement.settings.items():
                command = (
                    "USE {v:Identifier}" if name == "database" else f"SET `{name}`={{v:String}}"
                )
                connection.query(command, params={"v": value})
        try:
            yield connection
        finally:
            idle.append(connection)
