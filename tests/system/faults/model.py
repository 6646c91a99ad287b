"""What the tables must hold, worked out without any of the product's code."""

from decimal import Decimal

from tests.support.samples import DEVELOPER, encode, guid, price, snapshot, without

TIME = "2026-03-01T09:30:45.123456Z"
OPTIONAL_IN_A_FACT = "DeveloperId BuildingId LayoutGroupId LayoutId AreaTotal OldPricePerMeter"


REFUSED_FROM = 90_000
"""The tables have a constraint against Versions from here on."""


def is_good(change):
    return change is not None and change[1] < REFUSED_FROM


class Objects:
    stream = "PropertyObject"

    @staticmethod
    def record(number, version):
        return snapshot(number, version)

    @staticmethod
    def key(number, _):
        return guid(number)

    @staticmethod
    def row(number, version):
        return without(snapshot(number), "Version", "TenantId", "Name") | {
            "SourceVersion": version,
            "UpsertedAt": TIME,
            "DeveloperId": DEVELOPER,
            "TotalArea": "54.3000",
            "Price": f"{12_500_000 + version}.00",
            "PricePerMeter": "230202.50",
            "Payload": encode(snapshot(number, version)).decode(),
        }

    @staticmethod
    def read(row):
        return row["Id"], row["SourceVersion"]


class Prices:
    stream = "prices"

    @staticmethod
    def record(number, version):
        return price(number, version, MessageId=Prices.key(number, version))

    @staticmethod
    def key(number, version):
        return guid(number * 10**5 + version)

    @staticmethod
    def row(number, version):
        return without(price(number, version), "CurrencySnapshot") | {
            **dict.fromkeys(["FactId", "SourceEventId"], Prices.key(number, version)),
            **dict.fromkeys(OPTIONAL_IN_A_FACT.split()),
            "NewPrice": str(Decimal("100.50") * version),
            "PricePerMeter": "2.50",
            "ChangedAt": TIME,
            "CurrencyIsoCode": "RUB",
            "CurrencyName": "Рубль",
            "CurrencySign": "₽",
        }

    @staticmethod
    def read(row):
        return row["FactId"], row["Version"]


class Model:
    def __init__(self, kind):
        self.kind = kind
        self.newest = {}
        self.log = {}
        """(partition, offset) to (number, version), or to None for a bad record."""
        self.gone = set()
        """Places that retention removed, perhaps before they were read."""

    def expired(self):
        self.gone |= self.log.keys()
        self.log = {}

    def recreated(self):
        self.gone, self.log = set(), {}

    def published(self, places, changes):
        self.log |= dict(zip(places, changes, strict=True))
        for change in filter(is_good, changes):
            key = self.kind.key(*change)
            self.newest[key] = max(self.newest.get(key, change), change)

    def check_commits(self, offsets, rows, dead_letters):
        """At any moment: whatever lies before a commit is a row, a dead letter, or behind a row."""
        log, stored = self.log.copy(), dict(map(self.kind.read, rows))
        for (partition, offset), change in log.items():
            if offset < offsets.get(partition, 0) and (partition, offset) not in dead_letters:
                is_stored = change and stored.get(self.kind.key(*change), -1) >= change[1]
                assert is_stored, f"committed but not stored: {change} at {partition}:{offset}"

    def check_whole(self, rows, dead_letters):
        """After recovery: the very rows, each once, and a dead letter for each other record."""
        expected = {key: self.kind.row(*change) for key, change in self.newest.items()}
        found = {self.kind.read(row)[0]: without(row, "KafkaTime", "KafkaOffset") for row in rows}
        assert len(rows) == len(found), "a row is doubled"
        assert found == expected, "a row is lost, regressed or changed"
        letters = [place for place in dead_letters if place not in self.gone]
        assert sorted(letters) == sorted(
            place for place, change in self.log.items() if not is_good(change)
        )
