"""How much a consumer asks for at once, so that its memory is bounded.

Kafka's limits count compressed bytes, and the driver's own limit leaves out keys and headers. So a
consumer begins with one batch a fetch, and asks for more only while what arrives is light.
"""

from dataclasses import dataclass

FETCH_BYTES = (1000, 8 * 2**10, 64 * 2**10, 512 * 2**10)
LIGHT_POLL_BYTES = 2 * 2**20
HEAVY_POLL_BYTES = 32 * 2**20
LIGHT_POLLS_TO_GROW = 8
PREFETCH_BYTES = 6 * 2**20


@dataclass
class Pace:
    _step: int = 0
    _light_polls: int = 0
    _prefetch_records: int = 1

    @property
    def properties(self) -> dict[str, int]:
        return {
            "message.max.bytes": FETCH_BYTES[0],
            "fetch.max.bytes": FETCH_BYTES[self._step],
            "max.partition.fetch.bytes": FETCH_BYTES[self._step],
            "queued.min.messages": self._prefetch_records,
            "queued.max.messages.kbytes": PREFETCH_BYTES // 2**10,
        }

    def changes_after(self, records: int, weight: int) -> bool:
        """Takes the size of a poll that had records. True if `properties` are now different."""
        if weight > HEAVY_POLL_BYTES and self._step > 0:
            self._step, self._light_polls, self._prefetch_records = 0, 0, 1
            return True
        self._light_polls = self._light_polls + 1 if weight < LIGHT_POLL_BYTES else 0
        if self._light_polls < LIGHT_POLLS_TO_GROW or self._step == len(FETCH_BYTES) - 1:
            return False
        self._step, self._light_polls = self._step + 1, 0
        self._prefetch_records = max(1, PREFETCH_BYTES * records // weight)
        return True
