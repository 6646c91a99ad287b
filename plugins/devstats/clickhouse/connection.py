"""One client, made on first use and shared by all threads."""

import math
from collections.abc import Callable
from threading import Lock
from urllib.parse import parse_qsl, unquote, urlsplit

import clickhouse_connect
from clickhouse_connect.driver import Client
from urllib3 import Timeout

from devstats.clickhouse.driver_errors import NotClickHouse
from devstats.errors import BadUsage
from devstats.settings import Settings

type ClientFactory = Callable[[], Client]

# For the handshake alone, so that a silent server is reported within the start-up budget.
HANDSHAKE_TIMEOUTS = {"connect_timeout": 2, "send_receive_timeout": 4}
URL_OPTIONS = {"verify", "ca_cert", "client_cert", "client_cert_key", "server_host_name"}
URL_FORM = "Write it as http[s]://user:password@host:port, with / ? # in a password %-encoded."


class Connection:
    def __init__(self, source: ClientFactory | str, settings: Settings) -> None:
        self.address: str | None = None
        self.max_request_bytes = math.inf
        """Lowered when a proxy refuses a request as too large."""
        self._factory = _from_url(source, settings.database) if isinstance(source, str) else source
        self._timeout = Timeout(connect=5, read=settings.request_timeout_seconds)
        self._client: Client | None = None
        self._lock = Lock()

    def client(self) -> Client:
        with self._lock:
            if self._client is None:
                self._client = client = self._connect()
                self.address = client.uri
                client.timeout = self._timeout  # type: ignore[attr-defined]
                # A session allows one query at a time.
                client.params.pop("session_id", None)  # type: ignore[attr-defined]
            return self._client

    def _connect(self) -> Client:
        try:
            return self._factory()
        except ValueError, TypeError, LookupError:
            # The driver takes any HTTP 200 for the server's answer, and trips over its content.
            raise NotClickHouse from None


def _from_url(url: str, database: str) -> ClientFactory:
    # No part of a malformed URL is quoted back: any of it may be the password.
    try:
        parts = urlsplit(url.strip())
        host, port = parts.hostname, parts.port
    except ValueError:
        raise BadUsage(f"The ClickHouse URL is malformed. {URL_FORM}") from None
    options = dict(parse_qsl(parts.query))
    stray_at = "@" in parts.path + parts.query + parts.fragment
    if parts.scheme not in ("http", "https") or not host or stray_at:
        raise BadUsage(f"The ClickHouse URL is malformed. {URL_FORM}")
    if parts.path.strip("/") not in ("", "default", database):
        raise BadUsage(
            f"The ClickHouse URL names a database but {database}. Set DEVSTATS_DATABASE."
        )
    if options.keys() - URL_OPTIONS:
        raise BadUsage(f"The ClickHouse URL takes only: {', '.join(sorted(URL_OPTIONS))}.")
    return lambda: clickhouse_connect.get_client(
        interface=parts.scheme,
        host=host,
        port=port or (8443 if parts.scheme == "https" else 8123),
        username=unquote(parts.username or "default"),
        password=unquote(parts.password or ""),
        generic_args=options | HANDSHAKE_TIMEOUTS,
    )
