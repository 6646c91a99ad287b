"""The servers, from `DEVSTATS_*` variables where they are set, else from Airflow's connections."""

from collections.abc import Callable
from contextlib import suppress
from threading import Event
from typing import Any

from airflow.providers.apache.kafka.hooks.base import KafkaBaseHook
from airflow.providers.clickhousedb.hooks.clickhouse import ClickHouseHook
from airflow.sdk.exceptions import AirflowNotFoundException

from devstats.clickhouse.connection import HANDSHAKE_TIMEOUTS, ClientFactory
from devstats.contracts.counts import Progress
from devstats.errors import BadUsage
from devstats.runtime.environment import Environment, read_environment
from devstats.servers import Servers


class _KafkaProperties(KafkaBaseHook):
    """The provider builds its config privately, with the token callbacks of MSK and GCP."""

    def _get_client(self, config: dict[str, Any]) -> dict[str, Any]:
        return config


def connect(
    stop: Event | None = None, on_progress: Callable[[Progress], None] = lambda _: None
) -> Servers:
    settings = read_environment()
    try:
        kafka, clickhouse = _kafka(settings), _clickhouse(settings)
    except (AirflowNotFoundException, ValueError) as error:
        raise BadUsage(f"{error} Create or correct that connection in Airflow.") from None
    return Servers(kafka, clickhouse, settings, stop=stop, on_progress=on_progress)


def _kafka(settings: Environment) -> dict[str, Any]:
    properties = settings.kafka_properties
    if "bootstrap.servers" not in properties:
        return _connection(settings) | properties
    # Only a connection can bring a token callback, as MSK's IAM login needs. Nothing else is taken
    # from it, since it may be another cluster's.
    mechanism = str(properties.get("sasl.mechanism") or properties.get("sasl.mechanisms"))
    if mechanism.upper() == "OAUTHBEARER":
        with suppress(AirflowNotFoundException, KeyError):
            return {"oauth_cb": _connection(settings)["oauth_cb"]} | properties
    return properties


def _connection(settings: Environment) -> dict[str, Any]:
    return dict(_KafkaProperties(settings.kafka_conn_id).get_conn)  # type: ignore[no-untyped-call]


def _clickhouse(settings: Environment) -> ClientFactory | str:
    if settings.clickhouse_url:
        return settings.clickhouse_url.get_secret_value()
    hook = ClickHouseHook(settings.clickhouse_conn_id, client_kwargs=dict(HANDSHAKE_TIMEOUTS))
    # Looked up now, so that a missing connection is reported as such.
    hook.get_connection(settings.clickhouse_conn_id)
    return hook.get_client
