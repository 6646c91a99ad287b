from collections import defaultdict
from decimal import ROUND_HALF_EVEN, Decimal
from itertools import islice
from threading import Event

import msgspec

from devstats.sandbox.catalogue import Catalogue
from devstats.sandbox.traffic import Traffic
from devstats.settings import Settings


def test_the_same_seed_gives_the_same_records():
    def records(seed):
        return list(Traffic(Catalogue(50, seed), Settings()).everything(3))

    assert records(1) == records(1) != records(2)


def test_sample_prices_keep_the_contracts_publishing_rules():
    traffic = Traffic(Catalogue(40), Settings())
    messages = [*traffic.everything(5), *islice(traffic.steady(5, 1e9, Event()), 400)]
    decode = msgspec.json.Decoder(float_hook=Decimal).decode
    snapshots, events = {}, defaultdict(list)
    for message in messages:
        body = decode(message.value)
        if "NewPrice" in body:
            assert message.key == body["PropertyObjectId"]
            events[message.key].append(body)
        else:
            snapshots[body["Id"], body["Version"]] = body

    assert len({m.headers["MessageId"] for m in messages if m.headers}) == 400
    assert sum(flat.get("Status") == "Sold" for flat in snapshots.values()) == 5
    for object_id, history in events.items():
        assert [e["OldPrice"] for e in history] == [None, *(e["NewPrice"] for e in history[:-1])]
        assert [e["Version"] for e in history] == list(range(1, len(history) + 1))
        assert [e["ChangedAt"] for e in history] == sorted(e["ChangedAt"] for e in history)
        for event in history:
            flat = snapshots[object_id, event["Version"]]
            per_meter = event["NewPrice"] / flat["TotalArea"]
            assert event["PricePerMeter"] == per_meter.quantize(Decimal("0.01"), ROUND_HALF_EVEN)
            assert event["OldPrice"] != event["NewPrice"] == flat["Price"]
            assert flat["Status"] != "Sold"
            assert flat["Status"] == "Available" or event["Source"] == "DeveloperApi"
