"""What the library can be told. The fronts fill it from `DEVSTATS_*` variables."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from devstats.contracts.declaration import Stream

Prefix = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]*[A-Za-z0-9_-]$", max_length=150)]


class Settings(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", hide_input_in_errors=True, str_strip_whitespace=True
    )

    database: str = Field("pin_dev_stats", pattern=r"^[A-Za-z0-9_-]+$")
    topic_prefix: Prefix = "pin.chessboard"
    group_prefix: Prefix = "dev-stats"
    batch_size: int = Field(1000, ge=1, le=100_000)
    message_id_header: str | None = None

    retry_seconds: NonNegativeFloat = 120
    request_timeout_seconds: PositiveInt = 60
    max_rejects: NonNegativeInt = 10
    max_reject_share: float = Field(0.01, ge=0, le=1)
    verify_wait_seconds: NonNegativeFloat = 60

    max_duration_seconds: PositiveInt = 7200
    dimension_late_seconds: PositiveInt = 300
    price_late_seconds: PositiveInt = 60
    gap_seconds: NonNegativeInt = 600

    def topics(self, stream: Stream) -> list[str]:
        """A mapping may name a topic with or without the prefix."""
        prefix = f"{self.topic_prefix}."
        return [prefix + topic.removeprefix(prefix) for topic in stream.topics]

    def late_seconds(self, stream: Stream) -> int:
        """How long a record may stay unread."""
        limits = {"dimensions": self.dimension_late_seconds, "prices": self.price_late_seconds}
        return limits[stream.kind.consumer]

    def live_group(self, stream: Stream) -> str:
        return f"{self.group_prefix}.{stream.slug}"

    def replay_group(self, stream: Stream) -> str:
        return f"{self.group_prefix}.backfill.{stream.slug}"
