"""The sandbox's front on an old `chdb`, which has no streamed insert and no parameters."""

import subprocess
import sys
from multiprocessing import Pipe
from pathlib import Path
from threading import Lock

from devstats.sandbox.engine import INSERT_WITH_DATA
from devstats.sandbox.front import Front
from devstats.sandbox.home import Home

OLD_PYTHON, HOME = sys.argv[1:]
SCRIPT = Path(__file__).with_name("old_chdb.py")


class OldEngine:
    def __init__(self, folder):
        self._pipe, far_end = Pipe()
        with far_end:
            command = [OLD_PYTHON, "-P", SCRIPT, folder, str(far_end.fileno())]
            self._process = subprocess.Popen(command, pass_fds=[far_end.fileno()])
        self._lock, self._file = Lock(), folder / "insert.bin"
        self._run("SELECT 1")  # Waits until the engine has started.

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
        self._pipe.send((sql, data_format))
        if isinstance(answer := self._pipe.recv(), Exception):
            raise answer
        return answer


if __name__ == "__main__":
    Front(Home(Path(HOME)), OldEngine).serve_forever()
