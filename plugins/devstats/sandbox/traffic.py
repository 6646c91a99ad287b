"""The sample catalogue as Kafka records, the way chessboard would publish it."""

import itertools
import random
import time
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from threading import Event as Stop

import msgspec

from devstats.contracts.declaration import Stream
from devstats.contracts.mapping import Mapping
from devstats.contracts.streams import BUILT_IN, DIMENSIONS, PRICES, STREAMS
from devstats.kafka.publisher import Outgoing
from devstats.sandbox.catalogue import MOSCOW, Catalogue, Event
from devstats.settings import Settings

OBJECTS = BUILT_IN.named("PropertyObject")
TICK_SECONDS = 0.05

encode = msgspec.json.Encoder(decimal_format="number").encode


def partition_counts(settings: Settings, mapping: Mapping) -> dict[str, int]:
    busy = (OBJECTS.name, PRICES.name)
    return {
        topic: 6 if s.name in busy else 3 for s in mapping.streams for topic in settings.topics(s)
    }


class Traffic:
    def __init__(self, catalogue: Catalogue, settings: Settings) -> None:
        self._catalogue = catalogue
        self._topics = {stream: settings.topics(stream)[0] for stream in STREAMS}

    def everything(self, versions: float, prices: bool = True) -> Iterator[Outgoing]:
        for stream in DIMENSIONS:
            yield from self.snapshots(stream, versions)
        yield from self.sales(versions)
        if prices:
            yield from self.prices(versions)

    def sales(self, versions: float) -> Iterator[Outgoing]:
        """A sale comes after the object's last change of price."""
        latest = Counter(self._catalogue.history(OBJECTS.name, versions))
        for number in filter(self._catalogue.is_sold, range(self._catalogue.objects)):
            yield self._snapshot(OBJECTS, self._catalogue.sale(number, latest[number]))

    def snapshots(self, stream: Stream, versions: float) -> Iterator[Outgoing]:
        for number, version in self._changes(stream, versions):
            yield self._snapshot(stream, self._catalogue.snapshot(stream.name, number, version))

    def prices(self, versions: float) -> Iterator[Outgoing]:
        for number, version in self._changes(OBJECTS, versions):
            yield self._price(*self._catalogue.price_event(number, version))

    def steady(self, versions: float, rate: float, stop: Stop) -> Iterator[Outgoing]:
        """Goes on from where `everything` ended: `rate` price changes a second, with snapshots."""
        catalogue, dice = self._catalogue, random.Random(self._catalogue.seed)
        latest = Counter(catalogue.history(OBJECTS.name, versions))
        began = time.monotonic()
        for sent in itertools.count():
            ahead = began + sent / rate - time.monotonic()
            if stop.wait(ahead if ahead > TICK_SECONDS else 0):
                return
            number = dice.randrange(catalogue.objects)
            # The price of a sold object cannot change. Its neighbour is never sold.
            number -= catalogue.is_sold(number)
            latest[number] += 1
            now = datetime.now(MOSCOW).isoformat()
            message_id, event = catalogue.price_event(number, latest[number])
            yield self._price(message_id, event | {"ChangedAt": now})
            snapshot = catalogue.snapshot(OBJECTS.name, number, latest[number])
            yield self._snapshot(OBJECTS, snapshot | {"UpsertedAt": now})

    def _changes(self, stream: Stream, versions: float) -> Iterator[tuple[int, int]]:
        latest = [0] * self._catalogue.size(stream.name)
        for number in self._catalogue.history(stream.name, versions):
            latest[number] += 1
            yield number, latest[number]

    def _snapshot(self, stream: Stream, snapshot: Event) -> Outgoing:
        return Outgoing(self._topics[stream], snapshot["Id"], encode(snapshot))

    def _price(self, message_id: str, event: Event) -> Outgoing:
        headers = {"MessageId": message_id, "ContractVersion": "1"}
        return Outgoing(self._topics[PRICES], event["PropertyObjectId"], encode(event), headers)
