"""The sandbox's front on an old `chdb`, which has no streamed insert and no parameters."""

import sys
from pathlib import Path
from threading import Lock

import chdb

from devstats.sandbox.engine import INSERT_WITH_DATA
from devstats.sandbox.front import Front
from devstats.sandbox.home import Home


class OldEngine:
    def __init__(self, folder):
        self._connection, self._lock = chdb.connect(str(folder)), Lock()
        self._file = folder / "insert.bin"

    def execute(self, statement):
        with self._lock:
            if insert := INSERT_WITH_DATA.match(statement.text):
                self._file.write_bytes(statement.text[insert.end() :])
                return b"", self._insert(insert[1].decode(), insert[2].decode())
            for name, value in statement.parameters.items():
                text = value.replace("\\", "\\\\").replace("'", "\\'")
                self._run(f"SET param_{name} = '{text}'")
            # Embedded, the 25.8 engine never finishes a drop that is waited for.
            return self._run(statement.text.decode().removesuffix(" SYNC"), statement.format), 0

    def _insert(self, head, data_format):
        """The rows are read with the types of their columns, as a server reads them."""
        table, _, rest = head.removeprefix("INSERT INTO ").partition(" (")
        described = self._run(f"DESCRIBE (SELECT {rest.partition(')')[0]} FROM {table})", "TSVRaw")
        columns = [line.split("\t") for line in described.decode().splitlines()]
        structure = ", ".join(f"`{name}` {kind}" for name, kind, *_ in columns)
        rows = f"SELECT * FROM file('{self._file}', {data_format}, $${structure}$$)"
        self._run(f"{head} {rows}")
        return int(
            self._run(f"SELECT count() FROM ({rows}) SETTINGS use_cache_for_count_from_files = 0")
        )

    def _run(self, sql, data_format="TSV"):
        return self._connection.query(sql, data_format).bytes()


if __name__ == "__main__":
    Front(Home(Path(sys.argv[1])), OldEngine).serve_forever()
