"""ClickHouse's HTTP interface over the embedded engine, which cannot listen by itself.

Transport only: SQL passes through as it came. The engine can read local files, so the front
binds to loopback and asks for the sandbox's password, which is every user's.
"""

import base64
import email
import gzip
import io
import json
import os
import re
import secrets
import sys
import time
from collections.abc import Callable
from compression import zstd
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import lz4.frame

from devstats.sandbox.engine import DEFAULT_USER, Engine, Statement
from devstats.sandbox.home import HOST, Home

DECOMPRESS: dict[str, Callable[[bytes], bytes]] = {
    "identity": bytes,
    "gzip": gzip.decompress,
    "zstd": zstd.decompress,
    # As a file, since the driver sends a frame for each block and `decompress` reads only one.
    "lz4": lambda frames: lz4.frame.open(io.BytesIO(frames)).read(),
}
NOT_SETTINGS = {
    *("query", "query_id", "default_format", "user", "password", "buffer_size"),
    *("session_id", "session_timeout", "wait_end_of_query", "client_protocol_version"),
}


class Front(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, home: Home, make_engine: Callable[[Path], Engine] = Engine) -> None:
        os.chdir(home.path)
        self.password, self.engine = home.addresses.password, make_engine(home.path / "clickhouse")
        self.own_seconds = 0.0
        """The CPU time of the front itself, without the engine's. `/ping` tells it."""
        super().__init__((HOST, home.addresses.ports["clickhouse"]), _Handler)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Front

    def handle_one_request(self) -> None:
        began = time.thread_time()
        super().handle_one_request()
        self.server.own_seconds += time.thread_time() - began

    def do_POST(self) -> None:
        address, body = urlsplit(self.path), self._body()
        fields = dict(parse_qsl(address.query, keep_blank_values=True))
        user, password = self._login(fields)
        if address.path == "/ping":
            return self._reply(200, b"Ok.\n", {"X-Front-Seconds": str(self.server.own_seconds)})
        if not (
            user.isidentifier()
            and secrets.compare_digest(password.encode(), self.server.password.encode())
        ):
            return self._fail("Code: 516. Authentication failed. (AUTHENTICATION_FAILED)", 403)
        statement, began = self._statement(user, fields, body), time.thread_time()
        try:
            result, written = self.server.engine.execute(statement)
        except RuntimeError as error:
            return self._fail(str(error), 500)
        finally:
            self.server.own_seconds -= time.thread_time() - began
        return self._reply(
            200, result, {"X-ClickHouse-Summary": json.dumps({"written_rows": str(written)})}
        )

    def do_GET(self) -> None:
        self.do_POST()

    def log_message(self, *_: Any) -> None:
        """An address may hold the password."""

    def _body(self) -> bytes:
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while chunk := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]:
            chunks.append(chunk)
        return b"".join(chunks)

    def _login(self, fields: dict[str, str]) -> tuple[str, str]:
        if header := self.headers.get("Authorization"):
            user, _, password = (
                base64.b64decode(header.removeprefix("Basic ")).decode().partition(":")
            )
            return user, password
        user = self.headers.get("X-ClickHouse-User", fields.get("user", DEFAULT_USER))
        return user, self.headers.get("X-ClickHouse-Key", fields.get("password", ""))

    def _statement(self, user: str, fields: dict[str, str], body: bytes) -> Statement:
        body = DECOMPRESS[self.headers.get("Content-Encoding", "identity")](body)
        if (content_type := self.headers.get("Content-Type", "")).startswith("multipart/"):
            # The driver sends long parameters as a form.
            form: Any = email.message_from_bytes(
                f"Content-Type: {content_type}\n\n".encode() + body
            )
            for part in form.get_payload():
                fields[part.get_param("name", header="Content-Disposition")] = part.get_payload(
                    decode=True
                ).decode()
            body = b""
        bound = {name for name in fields if name.startswith("param_")}
        return Statement(
            text=fields["query"].encode() + b"\n" + body if "query" in fields else body,
            user=user,
            settings={name: fields[name] for name in fields.keys() - bound - NOT_SETTINGS},
            parameters={name.removeprefix("param_"): fields[name] for name in bound},
            format=fields.get("default_format", "TabSeparated"),
        )

    def _fail(self, message: str, status: int) -> None:
        code = re.search(r"Code: (\d+)", message)
        said = message[code.start() :] if code else message
        self._reply(
            status, said.encode(), {"X-ClickHouse-Exception-Code": code[1] if code else "1002"}
        )

    def _reply(self, status: int, body: bytes, headers: dict[str, str]) -> None:
        self.send_response_only(status)
        for name, value in (headers | {"Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    Front(Home(Path(sys.argv[1]))).serve_forever()
