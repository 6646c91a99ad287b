"""The `DEVSTATS_*` variables. Only the two fronts read them."""

from typing import Any

from pydantic import BaseModel, Field, PositiveInt, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from devstats.errors import BadUsage
from devstats.settings import Settings


class Notifier(BaseModel, extra="forbid"):
    import_path: str = Field(alias="class")
    kwargs: dict[str, Any] = Field({}, repr=False)


class Environment(Settings, BaseSettings):
    model_config = SettingsConfigDict(env_prefix="DEVSTATS_", env_ignore_empty=True)

    kafka_bootstrap_servers: str | None = None
    kafka_config: dict[str, str | int | float | bool] = Field({}, repr=False)
    clickhouse_url: SecretStr | None = None

    kafka_conn_id: str = "kafka_default"
    clickhouse_conn_id: str = "clickhouse_default"
    deadline_seconds: PositiveInt = 1800
    live_run_seconds: PositiveInt = 6 * 3600
    watchdog_seconds: PositiveInt = 60
    verify_schedule: str | None = None
    notifier: Notifier | None = None
    runbook_url: str = "docs/runbook.md"

    @property
    def kafka_properties(self) -> dict[str, Any]:
        address = self.kafka_bootstrap_servers
        return {**self.kafka_config, **({"bootstrap.servers": address} if address else {})}


def read_environment() -> Environment:
    # Values are never quoted back: some hold passwords.
    try:
        return Environment()
    except ValidationError as invalid:
        fault = invalid.errors()[0]
        name, inner = (
            str(fault["loc"][0]).upper(),
            "".join(f" {part}" for part in fault["loc"][1:2]),
        )
        raise BadUsage(f"DEVSTATS_{name}{inner}: {fault['msg']}.") from None
    except SettingsError as unreadable:
        name = str(unreadable).split('"')[1].upper()
        raise BadUsage(f'DEVSTATS_{name} is not JSON. Write it as {{"name": "value"}}.') from None
