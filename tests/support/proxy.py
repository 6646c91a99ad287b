"""Stands between the loader and the real ClickHouse, to act at an exact point of a run."""

import http.client
import re
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ROW_INSERT = rb"^INSERT INTO `\w+`\.(dim|fact)_"


def reply(status, content=b"<html><body>Back soon</body></html>"):
    return status, [("Content-Length", str(len(content)))], content


def body_limit(size):
    return lambda forward, body: reply(413) if len(body) > size else forward()


class Proxy(ThreadingHTTPServer):
    """An action gets `forward`, and returns its reply, or None to drop the connection."""

    request_queue_size = 64

    def __init__(self, addresses):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream_port = addresses.ports["clickhouse"]
        self.url = addresses.clickhouse.rsplit(":", 1)[0] + f":{self.server_port}"
        self.is_down = False
        self.always = None
        """An action for every request that no trap takes. It also gets the request's body."""
        self.statements = []
        self._traps = []
        self._lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def once(self, action, on=ROW_INSERT):
        """Returns an event that is set when the action has ended."""
        done = threading.Event()
        self._traps.append((on, action, done))
        return done

    def handle_error(self, *_):
        """Clients are killed in mid-request on purpose."""

    def answer(self, body, forward):
        if self.is_down:
            return None
        with self._lock:
            self.statements.append(body[:200])
            trap = next((trap for trap in self._traps if re.search(trap[0], body[:400])), None)
            if trap:
                self._traps.remove(trap)
        if not trap:
            return self.always(forward, body) if self.always else forward()
        try:
            return trap[1](forward)
        finally:
            trap[2].set()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self._read_body()
        answer = self.server.answer(body, lambda: self._forward(body))
        if answer is None:
            self.close_connection = True
            return
        status, headers, content = answer
        self.send_response(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def do_GET(self):
        self.do_POST()

    def log_message(self, *_):
        pass

    def _read_body(self):
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while chunk := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]:
            body += chunk
        return body

    def _forward(self, body):
        headers = {
            name: value for name, value in self.headers.items() if name != "Transfer-Encoding"
        }
        upstream = http.client.HTTPConnection("127.0.0.1", self.server.upstream_port, timeout=60)
        with suppress(OSError, http.client.HTTPException):
            upstream.request(self.command, self.path, body, headers)
            response = upstream.getresponse()
            answer = response.status, response.getheaders(), response.read()
            upstream.close()
            return answer
        return None
