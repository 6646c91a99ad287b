"""The topics that every loader reads, and what their tables must hold afterwards."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cache

import msgspec

from devstats.contracts.streams import PRICES
from devstats.sandbox.catalogue import Catalogue
from devstats.sandbox.traffic import OBJECTS, Traffic, encode

_decode = msgspec.json.Decoder(float_hook=Decimal).decode
NESTED_MAPPING = """
[PropertyObject]
body = "Snapshot"
[PropertyObject.columns]
Price = { from = "Cost.Amount" }
PricePerMeter = { from = "Cost.PerMeter" }
Rooms = { type = "int" }
"""
DESCRIPTION = "Квартира с видом на парк, высокими потолками и отделкой. "


def masstransit(message):
    body = {
        name[0].lower() + name[1:]: str(value) if isinstance(value, Decimal) else value
        for name, value in _decode(message.value).items()
    }
    envelope = {"messageId": message.key, "messageType": ["urn:message:Upserted"], "message": body}
    return replace(message, value=encode(envelope))


def five_kilobytes(message):
    photos = [{"Url": f"https://cdn.example/{message.key}/{n}.jpg", "Order": n} for n in range(20)]
    extra = {"Description": DESCRIPTION * 27, "Photos": photos}
    return replace(message, value=encode(_decode(message.value) | extra))


def prefixed_snake_case(message):
    """A Schema Registry prefix, snake_case, upper-case Guids, a quoted long and an exponent."""
    body = _decode(message.value)
    body |= {
        name: body[name].upper() for name in body if name.endswith("Id") and name != "CurrencyId"
    }
    body |= {"Version": str(body["Version"]), "Price": f"{body['Price']:E}"}
    snake = {_snake(name): value for name, value in body.items()}
    return replace(message, value=b"\0\0\0\0\7" + encode(snake))


def debezium_string(message):
    return replace(message, value=encode({"payload": message.value.decode()}))


def nested(message):
    """Only a mapping can read this."""
    body = _decode(message.value)
    cost = {"Amount": body.pop("Price"), "PerMeter": body.pop("PricePerMeter")}
    return replace(message, value=encode({"Snapshot": body | {"Cost": cost}}))


def escaped_cyrillic(message):
    """As System.Text.Json writes by default, with a status in Russian."""
    text = message.value.decode().replace('"Available"', '"Свободна"')
    return replace(message, value=text.encode("ascii", "backslashreplace"))


def typed_ids(message):
    body = _decode(message.value)
    ids = {
        name: {"Value": body[name]} for name in body if name.endswith("Id") and name != "CurrencyId"
    }
    return replace(message, value=encode(body | ids))


def no_message_id(message):
    return replace(message, headers={})


@cache
def _snake(name):
    return "".join(f"_{c.lower()}" if c.isupper() else c for c in name)[1:]


@dataclass(frozen=True)
class Workload:
    name: str
    records: int
    versions: float = 1.3
    stream: object = OBJECTS
    reshape: Callable = lambda message: message
    bad_every: int = 0
    mapping: str = ""

    @property
    def catalogue(self):
        return Catalogue(round(self.records / self.versions))

    def messages(self, settings):
        traffic = Traffic(self.catalogue, settings)
        plain = (
            traffic.prices(self.versions)
            if self.stream is PRICES
            else traffic.snapshots(OBJECTS, self.versions)
        )
        for number, message in enumerate(plain):
            yield self.reshape(message)
            if self.bad_every and number % self.bad_every == self.bad_every - 1:
                yield replace(message, value=message.value.replace(b'"Id"', b'"Lost"'))

    def expected(self):
        """Rows, the sum of their Versions and of their prices, from the catalogue alone."""
        latest = Counter(self.catalogue.history(OBJECTS.name, self.versions))
        if self.stream is PRICES:
            rows = ((n, v) for n, highest in latest.items() for v in range(1, highest + 1))
        else:
            rows = latest.items()
        count, versions, prices = 0, 0, Decimal(0)
        for number, version in rows:
            count, versions = count + 1, versions + version
            prices += self.catalogue.price(number, version)
        return [str(count), str(versions), f"{prices:.2f}"]


MILLION = 1_000_000
WORKLOADS = {
    workload.name: workload
    for workload in (
        Workload("catalogue", MILLION),
        Workload("history", MILLION, versions=10),
        Workload("prices", MILLION, versions=10, stream=PRICES),
        Workload("tiny", 1000),
        Workload("objects_500k", 650_000),
        Workload("catalogue_10m", 10 * MILLION),
        Workload("prices_10m", 10 * MILLION, versions=10, stream=PRICES),
        Workload("plain", 300_000),
        Workload("masstransit", 300_000, reshape=masstransit),
        Workload("prefixed_snake_case", 300_000, reshape=prefixed_snake_case),
        Workload("debezium_string", 300_000, reshape=debezium_string),
        Workload("escaped_cyrillic", 300_000, reshape=escaped_cyrillic),
        Workload("typed_ids", 300_000, reshape=typed_ids),
        Workload("nested_mapping", 300_000, reshape=nested, mapping=NESTED_MAPPING),
        Workload("one_percent_bad", 300_000, bad_every=100),
        Workload("plain_prices", 300_000, versions=10, stream=PRICES),
        Workload("prices_without_ids", 300_000, 10, PRICES, no_message_id),
        Workload("five_kilobytes", 100_000, reshape=five_kilobytes),
    )
}
