"""ClickHouse's HTTP interface over the embedded engine, which cannot listen by itself.

Transport only: SQL passes through as it came. The engine can read local files, so the front
binds to loopback and asks for the sandbox's password.
"""

import base64
import gzip
import io
import json
import re
import secrets
import sys
from collections.abc import Callable
from pathlib import Path

import lz4.frame
import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from devstats.sandbox.engine import Engine, ExternalTable, Statement
from devstats.sandbox.home import HOST, Home

DECOMPRESS: dict[str, Callable[[bytes], bytes]] = {
    "identity": bytes,
    "gzip": gzip.decompress,
    # As a file, since the driver sends a frame for each block and `decompress` reads only one.
    "lz4": lambda frames: lz4.frame.open(io.BytesIO(frames)).read(),
}
NOT_SETTINGS = {
    *("query", "query_id", "default_format", "user", "password", "buffer_size"),
    *("session_id", "session_timeout", "wait_end_of_query", "client_protocol_version"),
}


def application(engine: Engine, password: str) -> Starlette:
    async def query(request: Request) -> Response:
        if not secrets.compare_digest(_login(request), f"default:{password}".encode()):
            return _failure("Code: 516. Authentication failed. (AUTHENTICATION_FAILED)", 403)
        try:
            body, written = await run_in_threadpool(engine.execute, await _statement(request))
        except RuntimeError as error:
            return _failure(str(error), 500)
        summary = json.dumps({"written_rows": str(written)})
        return Response(body, headers={"X-ClickHouse-Summary": summary})

    return Starlette(
        routes=[
            Route("/", query, methods=["GET", "POST"]),
            Route("/ping", lambda _: PlainTextResponse("Ok.\n")),
        ]
    )


def _login(request: Request) -> bytes:
    if header := request.headers.get("Authorization"):
        return base64.b64decode(header.removeprefix("Basic "))
    fields = request.query_params
    user = request.headers.get("X-ClickHouse-User", fields.get("user", "default"))
    return f"{user}:{request.headers.get('X-ClickHouse-Key', fields.get('password'))}".encode()


async def _statement(request: Request) -> Statement:
    fields = dict(request.query_params)
    tables, body = [], b""
    if request.headers.get("Content-Type", "").startswith("multipart/"):
        async with request.form() as form:
            for name, part in form.items():
                if isinstance(part, str):
                    fields[name] = part
                else:
                    shape = fields.pop(f"{name}_structure"), fields.pop(f"{name}_format", "TSV")
                    tables.append(ExternalTable(name, *shape, await part.read()))
    else:
        body = DECOMPRESS[request.headers.get("Content-Encoding", "identity")](await request.body())
    bound = {name for name in fields if name.startswith("param_")}
    return Statement(
        text=fields["query"].encode() + b"\n" + body if "query" in fields else body,
        settings={name: fields[name] for name in fields.keys() - bound - NOT_SETTINGS},
        parameters={name.removeprefix("param_"): fields[name] for name in bound},
        tables=tables,
        format=fields.get("default_format", "TabSeparated"),
    )


def _failure(message: str, status: int) -> Response:
    code = re.search(r"Code: (\d+)", message)
    return PlainTextResponse(
        message[code.start() :] if code else message,
        status,
        headers={"X-ClickHouse-Exception-Code": code[1] if code else "1002"},
    )


def serve(home: Home) -> None:
    addresses = home.addresses
    uvicorn.run(
        application(Engine(home.path / "clickhouse"), addresses.password),
        host=HOST,
        port=addresses.ports["clickhouse"],
        log_level="warning",
        timeout_keep_alive=30,
    )


if __name__ == "__main__":
    serve(Home(Path(sys.argv[1])))
