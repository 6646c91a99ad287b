"""The `DEVSTATS_*` variables. Only the two fronts read them."""

import json
import os
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, PositiveInt, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from devstats.errors import BadUsage
from devstats.settings import Settings

SECRET_SETTINGS = {"clickhouse_url": False, "kafka_config": True, "notifier": True}
"""Each with whether it is JSON."""


class Notifier(BaseModel, extra="forbid"):
    import_path: str = Field(alias="class")
    kwargs: dict[str, Any] = Field({}, repr=False)


class Environment(Settings, BaseSettings):
    model_config = SettingsConfigDict(env_prefix="DEVSTATS_", env_ignore_empty=True)

    kafka_bootstrap_servers: str | None = None
    kafka_config: dict[str, str | int | float | bool] = Field({}, repr=False)
    clickhouse_url: SecretStr | None = None

    log_format: Literal["text", "json"] = "text"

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
        return Environment(**_from_files())
    except ValidationError as invalid:
        fault = invalid.errors()[0]
        name, inner = (
            str(fault["loc"][0]).upper(),
            "".join(f" {part}" for part in fault["loc"][1:2]),
        )
        raise BadUsage(f"DEVSTATS_{name}{inner}: {fault['msg']}.") from None
    except SettingsError as unreadable:
        name = str(unreadable).split('"')[1].upper()
        raise _not_json(f"DEVSTATS_{name}") from None


def _from_files() -> dict[str, Any]:
    """A setting that holds a secret may be in the file that `…_FILE` names."""
    found: dict[str, Any] = {}
    for setting, is_json in SECRET_SETTINGS.items():
        variable = f"DEVSTATS_{setting.upper()}_FILE"
        if path := os.environ.get(variable):
            if os.environ.get(variable.removesuffix("_FILE")):
                raise BadUsage(f"Set {variable} or {variable.removesuffix('_FILE')}, not both.")
            try:
                text = Path(path).read_text("utf-8-sig").strip()
                found[setting] = json.loads(text) if is_json else text
            except OSError as error:
                raise BadUsage(f"{variable}: cannot read that file: {error.strerror}.") from None
            except ValueError:
                raise _not_json(f"The file of {variable}") from None
    return found


def _not_json(what: str) -> BadUsage:
    return BadUsage(f'{what} is not JSON. Write it as {{"name": "value"}}.')
