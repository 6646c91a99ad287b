"""Every price view against a plain model, over events that are repeated, reordered and cut off."""

from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from devstats.contracts.records import Fetch, StoredRecord
from devstats.loader.binding import bind
from devstats.loader.load import load
from tests.support import releases
from tests.support.price_model import Event, Model, Snapshot
from tests.support.samples import PROJECT, encode, guid, named, price, snapshot

START = datetime(2026, 3, 1, 20, tzinfo=UTC)
TENANT, BUILDINGS = 100, (201, 202)
amounts = st.integers(1, 10**9).map(lambda kopecks: Decimal(kopecks) / 100) | st.just(Decimal(0))


def rarely(unusual, usual):
    return st.sampled_from([usual] * 7 + [unusual])


@st.composite
def worlds(draw):
    events, snapshots = [], []
    for number in range(1, draw(st.integers(1, 5)) + 1):
        old, at, chain = None, START, []
        for version in range(1, draw(st.integers(0, 5)) + 1):
            at += timedelta(hours=draw(st.sampled_from([0, 1, 1, 24, 24, 50, -30])))
            new, tenant, currency = (
                draw(amounts),
                draw(rarely(101, TENANT)),
                draw(rarely(840, 643) if number == 2 else st.just(643)),
            )
            per_meter, old_per_meter = round(new / 40, 2), draw(st.none() | amounts)
            chain.append(
                Event(
                    number,
                    version * 2,
                    version,
                    tenant,
                    old,
                    new,
                    per_meter,
                    old_per_meter,
                    currency,
                    at,
                )
            )
            old = new
        chain = [event for event in chain[draw(st.integers(0, 2)) :] if draw(rarely(False, True))]
        for event in chain and draw(st.lists(st.sampled_from(chain), max_size=2)):
            resent = replace(event, message=event.message + draw(st.sampled_from([0, -50, 50])))
            chain.append(replace(resent, new=draw(st.just(event.new) | amounts)))
        events += chain
        if draw(rarely(False, True)):
            held = draw(st.none() | st.just(old) | amounts), draw(st.none() | amounts)
            building, version = draw(st.sampled_from(BUILDINGS)), draw(st.integers(1, 12))
            snapshots.append(
                Snapshot(number, version, TENANT, building, *held, 643, draw(rarely(True, False)))
            )
    return draw(st.permutations(events)), snapshots


def store(site, events, snapshots, order):
    def fact(arrival, e):
        fields = {
            "OldPrice": e.old,
            "NewPrice": e.new,
            "PricePerMeter": e.per_meter,
            "OldPricePerMeter": e.old_per_meter,
        }
        body = price(
            e.object,
            e.version,
            TenantId=guid(e.tenant),
            CurrencyId=e.currency,
            ChangedAt=e.at,
            **fields,
        )
        return StoredRecord(
            0,
            arrival,
            encode(body | {"MessageId": guid(e.message + 1000)}),
            milliseconds=arrival // 2,
        )

    records = {"prices": [fact(*pair) for pair in enumerate(events)], "PropertyObject": []}
    for s in snapshots:
        fields = {
            "TenantId": guid(s.tenant),
            "BuildingId": guid(s.building),
            "Price": s.price,
            "PricePerMeter": s.per_meter,
        }
        records["PropertyObject"].append(
            StoredRecord(0, 0, encode(snapshot(s.object, s.version, **fields)))
        )
        if s.is_removed:
            records["PropertyObject"].append(
                StoredRecord(0, 0, None, guid(s.object).encode(), milliseconds=2 * 10**12)
            )
    site.sql("TRUNCATE TABLE $db.removals")
    for name, stored in records.items():
        site.sql(f"TRUNCATE TABLE $db.{named(name).table}")
        # The order of loading is not that of arrival.
        order.shuffle(stored)
        binding = bind(site.servers, named(name))
        load(
            binding,
            binding.topics[0],
            [Fetch(stored[::2], closes_window=True), Fetch(stored[1::2])],
            lambda *_: None,
        )


def number_of(id_):
    return int(id_[:8], 16)


def exact(*texts):
    return tuple(None if text is None else Decimal(text) for text in texts)


def rounded(ratio):
    return None if ratio is None else pytest.approx(float(ratio), abs=0.00501, rel=1e-9)


# The older engines take several times as long to plan these views.
@settings(max_examples=10 if releases.chosen["clickhouse"] else 30)
@given(worlds(), st.integers(-2, 120), st.randoms())
def test_every_view_agrees_with_the_model(site, world, hours, order):
    store(site, *world, order)
    model, at = Model(*world), START + timedelta(hours=hours)

    def held(view):
        rows = site.select(f"SELECT * FROM $db.{view}")
        found = {
            number_of(r["PropertyObjectId"]): (
                *exact(r["Price"], r["PricePerMeter"]),
                r["CurrencyId"],
            )
            for r in rows
        }
        assert len(found) == len(rows)
        return found

    def check_index(view, members):
        found = {
            date.fromisoformat(r["Day"]): (
                r["Objects"],
                *exact(r["LowestPrice"], r["HighestPrice"], r["MeanPerMeter"]),
                r["GrowthPercent"],
            )
            for r in site.select(f"SELECT * FROM $db.{view}")
        }
        assert found == {
            day: (*row[:-1], rounded(row[-1])) for day, row in model.index(members).items()
        }

    history = site.select("SELECT * FROM $db.price_history")
    assert len(history) == len(model.history())
    assert {
        (number_of(r["PropertyObjectId"]), r["Version"]): (
            Decimal(r["NewPrice"]),
            r["GrowthPercent"],
        )
        for r in history
    } == {key: (amount, rounded(growth)) for key, (amount, growth) in model.history().items()}
    assert held("current_price") == model.current()
    for row in history[:1]:
        one = row["PropertyObjectId"]
        for view in ("price_history", "current_price"):
            assert site.select(
                f"SELECT * FROM $db.{view}_of(id = '{one}') ORDER BY Version"
            ) == site.select(
                f"SELECT * FROM $db.{view} WHERE PropertyObjectId = '{one}' ORDER BY Version"
            )
    then = f"at = '{at:%Y-%m-%d %H:%M:%S}'"
    assert held(f"price_as_of({then})") == model.as_of(lambda time: time <= at)
    assert held(f"project_prices_as_of(id = '{PROJECT}', {then})") == model.as_of(
        lambda time: time <= at
    )
    anomalies = site.select("SELECT * FROM $db.price_anomalies")
    assert sorted(
        (r["Kind"], number_of(r["PropertyObjectId"]), r["Version"]) for r in anomalies
    ) == sorted(model.anomalies())

    check_index("project_price_index", model.objects)
    check_index(f"project_price_index_of(id = '{PROJECT}')", model.objects)
    members = [s.object for s in world[1] if s.building == BUILDINGS[0]]
    check_index(f"building_price_index WHERE BuildingId = '{guid(BUILDINGS[0])}'", members)
    check_index(f"building_price_index_of(id = '{guid(BUILDINGS[0])}')", members)


@pytest.mark.parametrize(
    "view",
    [
        "price_history_of(id = '{}')",
        "current_price_of(id = '{}')",
        pytest.param(
            "price_history WHERE PropertyObjectId = '{}'", marks=pytest.mark.current_engine
        ),
        pytest.param(
            "current_price WHERE PropertyObjectId = '{}'", marks=pytest.mark.current_engine
        ),
    ],
)
def test_one_object_is_found_without_reading_every_fact(site, view):
    facts = "fact_property_object_price_history"
    site.sql(
        f"""INSERT INTO $db.{facts} (PropertyObjectId, Version) $insert_settings
            SELECT generateUUIDv4(), number FROM numbers(50000)"""
    )
    [one] = site.column(f"SELECT PropertyObjectId FROM $db.{facts} LIMIT 1")
    plan = site.select(f"EXPLAIN ESTIMATE SELECT * FROM $db.{view.format(one)}")
    assert 0 < sum(step["rows"] for step in plan if step["table"] == facts) < 5000
