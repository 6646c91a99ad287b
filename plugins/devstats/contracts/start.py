"""Where a replay starts: `from_offset` in the DAG's conf, `--from` on the command line."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Annotated, Literal

import msgspec
from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError

from devstats.contracts.declaration import Stream
from devstats.contracts.mapping import named
from devstats.contracts.offsets import Bounds
from devstats.errors import BadUsage

Start = Literal["earliest", "committed"] | datetime | int | dict[int, int]
"""For one stream: a word, a time, one offset for every partition, or an offset for each."""

FORMS = (
    'earliest, committed, an ISO time with a zone, {"PropertyObject": 1200} '
    'or {"PropertyObject": {"0": 1200, "3": 80}}'
)

# Through text, so that `true` and `1.5` are no offsets while "1200" is.
_Offset = Annotated[int, Field(ge=0, lt=2**63), BeforeValidator(str)]
_by_stream = TypeAdapter(dict[str, _Offset | dict[_Offset, _Offset]])


def parse_start(
    spec: object, streams: Sequence[Stream], known: Sequence[Stream]
) -> dict[Stream, Start]:
    """The start of each of `streams`. What the spec does not name starts at the earliest offset."""
    if isinstance(spec, str) and spec.lstrip().startswith("{"):
        try:
            spec = msgspec.json.decode(spec)
        except msgspec.DecodeError:
            raise BadUsage(f"The start {spec!r} is not JSON. Use {FORMS}.") from None
    if not isinstance(spec, Mapping):
        return dict.fromkeys(streams, _word_or_time(spec))
    try:
        offsets = {named(n, known): start for n, start in _by_stream.validate_python(spec).items()}
    except ValidationError:
        raise BadUsage(f"The start {spec!r} has no valid offsets. Use {FORMS}.") from None
    if strays := [stream.name for stream in offsets if stream not in streams]:
        raise BadUsage(f"The start names {', '.join(strays)}, which this run does not replay.")
    if several := [stream.name for stream in offsets if len(stream.topics) > 1]:
        raise BadUsage(f"{several[0]} has several topics, so an offset is ambiguous. Give a time.")
    return {stream: offsets.get(stream, "earliest") for stream in streams}


def explicit_offsets(start: int | dict[int, int], log: Mapping[int, Bounds]) -> dict[int, int]:
    """The offsets that an operator named, checked against the log."""
    if isinstance(start, int):
        if start > (longest := max(bounds.end for bounds in log.values())):
            raise BadUsage(
                f"Offset {start} is beyond every partition: the longest ends at {longest}."
            )
        return {partition: min(start, bounds.end) for partition, bounds in log.items()}
    for partition, offset in start.items():
        if partition not in log:
            raise BadUsage(f"There is no partition {partition}: the last is {max(log)}.")
        if offset > (end := log[partition].end):
            raise BadUsage(f"Offset {offset} is beyond partition {partition}, which ends at {end}.")
    return start


def _word_or_time(spec: object) -> Start:
    text = "" if spec is None else str(spec).strip()
    if text.lower() in ("", "earliest"):
        return "earliest"
    if text.lower() == "committed":
        return "committed"
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise BadUsage(f"Cannot start from {text!r}. Use {FORMS}.") from None
    if time.tzinfo is None:
        raise BadUsage(f"The time {text!r} has no zone. Write it as {time.isoformat()}Z or +03:00.")
    return time
