"""`devstats prices`, the manual's queries and its analyst, on a catalogue of ten flats."""

import csv
import io
from decimal import Decimal

import pytest

from devstats.backfill import backfill, backfill_prices
from devstats.clickhouse import fact_reviews
from devstats.clickhouse.views import Views
from devstats.contracts.streams import BUILT_IN
from devstats.errors import NotFound
from devstats.health.check import check
from devstats.migrate import migrate
from devstats.prices import look_up
from devstats.prices.search import Catalogue
from tests.support.forms import camel
from tests.support.manual import blocks
from tests.support.samples import BUILDING, DEVELOPER, PROJECT, guid, price, snapshot
from tests.support.site import Site

SECOND_BUILDING, RIVAL, RIVALS_PROJECT, RIVALS_BUILDING = map(guid, range(801, 805))
THEIRS = {"TenantId": RIVAL, "ProjectId": RIVALS_PROJECT, "BuildingId": RIVALS_BUILDING}
FLAT = {"Price": 10_000_000, "PricePerMeter": 200_000, "TotalArea": 50, "Status": "Free"}


@pytest.fixture(scope="module")
def shop(home):
    """Ten flats at 200,000 a m².

    An event raises the first by half. The 9th is sold, the 10th removed.
    """
    with Site(home) as site:
        site.publish_catalogue(objects=0)
        for stream, id_, name, owners in (
            ("Developer", DEVELOPER, "ГК «Северный квартал»", {}),
            ("Project", PROJECT, "ЖК «Берёзовая роща»", {}),
            ("Building", BUILDING, "Корпус 1", {}),
            ("Building", SECOND_BUILDING, "=Корпус 2", {}),
            ("Developer", RIVAL, "Волга-Строй", THEIRS),
            ("Project", RIVALS_PROJECT, "ЖК «Сосновая роща»", THEIRS),
            ("Building", RIVALS_BUILDING, "Корпус 1", THEIRS),
        ):
            site.publish([snapshot(0, 2, Id=id_, Name=name, **owners)], stream, key=id_)
        flats = [snapshot(n, **FLAT, Rooms=2) for n in range(1, 11)]
        flats[1] = {"payload": camel(flats[1])}
        flats[7] |= {"BuildingId": SECOND_BUILDING, "Number": "1"}
        flats[8] |= {"Status": "Sold", "Price": 1_000_000}
        flats[9] |= {"Price": 19_000_000}
        site.publish([*flats, snapshot(20, **FLAT | THEIRS)])
        site.publish([None], key=guid(10))
        raised = {"OldPrice": 10_000_000, "NewPrice": 15_000_000, "PricePerMeter": 300_000}
        site.publish(
            [
                price(1, 2, **raised),
                price(20, 2, **raised | THEIRS),
                price(20, 4, OldPrice=1, **THEIRS),
            ],
            "prices",
        )
        backfill(site.servers)
        backfill_prices(site.servers)
        yield site


def test_the_manuals_queries_give_the_right_answers(shop):
    values = {"object": guid(1), "project": PROJECT}
    answers = [
        [
            tuple(row.values())
            for row in shop.servers.clickhouse.select(
                dict, query.replace("pin_dev_stats", "$db"), **values
            )
        ]
        for query in blocks("docs/prices.md", "sql")
        if query.startswith("SELECT")
    ]
    assert answers == [
        [("2026-03-01T09:30:45.123456Z", "15000000.00", "RUB", 50)],
        [("10000000.00", "15000000.00", 643, 8)],
        [("2026-03-01", 10, "210000.00", 5)],
        [(10, "200000.00")],
        [("broken-chain", guid(20), 4)],
    ]


def test_the_manuals_way_to_a_field_with_no_column_works_for_any_spelling(site):
    site.publish([snapshot(1, Rooms=2), {"payload": camel(snapshot(2, Rooms=3))}])
    site.backfill()
    migrate(site.servers, mapping=blocks("docs/data-model.md", "toml")[0])
    site.cli("rebuild", "PropertyObject")
    [query] = blocks("docs/data-model.md", "sql")[:1]
    assert sorted(row["Rooms"] for row in site.select(query.replace("pin_dev_stats", "$db"))) == [
        2,
        3,
    ]


@pytest.mark.current_engine
def test_an_analyst_of_one_developer_sees_no_other_tenants_row_in_any_view(shop):
    user = f"analyst_{shop.name}"
    [script] = [sql for sql in blocks("docs/prices.md", "sql") if "ROW POLICY" in sql]
    script = (
        script.replace("pin_dev_stats", "$db")
        .replace("analyst", user)
        .replace("DEVELOPER_ID", DEVELOPER)
    )
    for statement in script.split(";")[:-1]:
        shop.sql(statement)
    analyst = shop.connect(
        clickhouse=shop.home.addresses.clickhouse.replace("default", user)
    ).clickhouse

    seen = {}
    for view, query in Views(BUILT_IN, {}).definitions().items():
        for place in (PROJECT, BUILDING, guid(1), RIVALS_PROJECT, RIVALS_BUILDING, guid(20)):
            arguments = [f"id = '{place}'"] * ("{id:" in query) + ["at = '2030-01-01'"] * (
                "{at:" in query
            )
            sql = f"SELECT * FROM $db.{view}" + (f"({', '.join(arguments)})" if arguments else "")
            seen[view] = seen.get(view, []) + analyst.select(dict, sql)
    assert not any(id_ in str(seen) for id_ in (RIVAL, RIVALS_PROJECT, RIVALS_BUILDING, guid(20)))
    assert {view for view, rows in seen.items() if not rows} == {
        "price_anomalies",
        "dimension_gaps",
    }
    assert {row["DeveloperId"] for rows in seen.values() for row in rows} == {DEVELOPER}
    assert shop.column("SELECT DeveloperId FROM $db.price_anomalies") == [RIVAL]
    with pytest.raises(Exception, match="Not enough privileges"):
        analyst.select(dict, "SELECT * FROM $db.dead_letters")


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("«Берёзовая роща»", [PROJECT]),
        ('жк "БЕРЕЗОВАЯ" рощ', [PROJECT]),
        ("северный", [DEVELOPER]),
        ("роща", [RIVALS_PROJECT, PROJECT]),
        ("берёзовая корпус 1", [BUILDING]),
        ("берёзовая, корпус 1, 1", [guid(1)]),
        ("берёзовая кв. 1", [guid(8), guid(1)]),
        ("роща №20", [guid(20)]),
        ("волга-строй 3", []),
        ("' OR 1=1 --", []),
    ],
)
def test_search(shop, text, ids):
    assert [match.id for match in Catalogue(shop.servers.clickhouse).search(text)] == ids


def test_a_project_shows_its_range_mean_index_and_movers(shop):
    said = shop.cli("prices", "березовая", "роща").stdout
    assert (
        "On sale: 8 objects, from 10,000,000.00 to 15,000,000.00 RUB. Mean per m²: 212,500.00 RUB."
        in said
    )
    assert "like for like: +5.00%" in said
    assert [line.split()[-1] for line in said.splitlines() if "15,000,000.00 RUB " in line] == [
        "+50.00%"
    ]


def test_a_guid_of_any_level_and_a_date(shop):
    assert [
        len(look_up(shop.servers, id_).flats) for id_ in (DEVELOPER, PROJECT, SECOND_BUILDING)
    ] == [10, 10, 1]
    assert "Number: 1. Floor: 3. Area: 50 m². Status: Free." in shop.cli("prices", guid(1)).stdout
    for day, amount in (
        ("28.02.2026", 10_000_000),
        ("2026-03-01", 15_000_000),
        ("2026-03-01T12:30:00", 10_000_000),
    ):
        assert look_up(shop.servers, guid(1), day).current.price == amount
    [then] = shop.json("prices", PROJECT, "--as-of", "2026-02-01")["ranges"]
    assert (then["objects"], then["lowest"], then["highest"]) == (10, "1000000.00", "19000000.00")
    with pytest.raises(NotFound):
        look_up(shop.servers, "нет такого")


def test_csv_keeps_cyrillic_and_has_no_formula(shop):
    text = shop.cli("prices", PROJECT, "--csv").stdout
    assert text.startswith("\ufeff")
    rows = list(csv.DictReader(io.StringIO(text[1:])))
    assert {row["building"] for row in rows} == {"Корпус 1", "'=Корпус 2"}
    assert sum(Decimal(row["price"] or 0) for row in rows) == 86_000_000


@pytest.mark.parametrize("few_facts", [0, 1000], ids=["reviewed in part", "read whole"])
def test_new_anomalies_and_gaps_are_a_finding_until_acknowledged(site, monkeypatch, few_facts):
    def found():
        return {finding.key: finding.problem for finding in check(site.servers).findings}

    def deliver(*events):
        site.publish(events, "prices")
        backfill_prices(site.servers)

    monkeypatch.setattr(fact_reviews, "FEW_FACTS", few_facts)
    monkeypatch.setattr(fact_reviews, "INSERT_SECONDS", 0)
    site.publish_catalogue(objects=2)
    backfill(site.servers)
    deliver(price(1, 3), price(2, 3))
    assert found() == {}

    deliver(price(1, 5, OldPrice=7), price(9, 1))
    assert list(found()) == ["dimension-gaps PropertyObject", "price-anomalies broken-chain"]
    site.cli("ack", "price-anomalies")
    site.publish([snapshot(9)])
    backfill(site.servers)
    assert found() == {}

    deliver(price(2, 5, OldPrice=7))
    assert "broken-chain: 2" in found()["price-anomalies broken-chain"]


def test_with_no_text_the_developers_are_listed(shop):
    assert {match["id"] for match in shop.json("prices")["matches"]} == {DEVELOPER, RIVAL}


def test_a_flat_that_moved_counts_only_where_its_snapshot_puts_it(site):
    site.publish_catalogue(objects=0)
    site.publish([snapshot(1), snapshot(2, 3, ProjectId=RIVALS_PROJECT)])
    site.publish([price(2, 2), price(3, 2)], "prices")
    backfill(site.servers)
    backfill_prices(site.servers)
    for as_of in (None, "2030-01-01"):
        flats = look_up(site.servers, PROJECT, as_of).flats
        assert sorted(flat.id for flat in flats) == [guid(1), guid(3)]


def test_a_price_of_zero_and_back_leaves_the_index_alone(site):
    site.publish_catalogue(objects=0)
    site.publish([snapshot(1, **FLAT), snapshot(2, **FLAT)])
    to_zero = price(1, 2, OldPrice=10_000_000, NewPrice=0, ChangedAt="2026-03-01T12:00:00Z")
    back = price(1, 3, OldPrice=0, NewPrice=10_000_000, ChangedAt="2026-03-02T12:00:00Z")
    site.publish([to_zero, back], "prices")
    backfill(site.servers)
    backfill_prices(site.servers)
    assert [day.growth_percent for day in look_up(site.servers, PROJECT).index] == [0, 0]


def test_acknowledged_gaps_do_not_hide_other_gaps(site):
    site.publish_catalogue(objects=0)
    site.publish([snapshot(n, BuildingId=guid(900 + n)) for n in (1, 2)])
    backfill(site.servers)
    site.cli("ack", "dimension-gaps", "Building")
    assert site.findings() == {}
    site.publish([snapshot(1, 2), snapshot(2, 2, BuildingId=guid(903))])
    backfill(site.servers)
    assert guid(903) in site.findings()["dimension-gaps"]["problem"]
