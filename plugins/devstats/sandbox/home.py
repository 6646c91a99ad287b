"""The sandbox's folder, and the ports and password that it remembers."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import BaseModel

HOST = "127.0.0.1"


class Addresses(BaseModel):
    ports: dict[str, int]
    password: str

    @property
    def kafka(self) -> str:
        return f"{HOST}:{self.ports['kafka']}"

    @property
    def kafka_names(self) -> set[str]:
        return {self.kafka, f"localhost:{self.ports['kafka']}"}

    @property
    def clickhouse(self) -> str:
        return f"http://default:{self.password}@{HOST}:{self.ports['clickhouse']}"

    @property
    def airflow(self) -> str:
        return f"http://{HOST}:{self.ports['airflow']}"


@dataclass(frozen=True)
class Home:
    path: Path

    @classmethod
    def from_environment(cls) -> Self:
        folder = os.environ.get("DEVSTATS_SANDBOX_DIR") or "~/.devstats/sandbox"
        return cls(Path(folder).expanduser().resolve())

    @property
    def addresses_file(self) -> Path:
        return self.path / "addresses.json"

    @property
    def up_marker(self) -> Path:
        """Present from a finished `up` until `down`."""
        return self.path / "up"

    @property
    def addresses(self) -> Addresses:
        return Addresses.model_validate_json(self.addresses_file.read_bytes())

    def log(self, name: str) -> Path:
        return self.path / f"{name}.log"
