"""One file, and no code, fits devstats to other records."""

import pytest

from devstats.backfill import backfill, backfill_prices
from devstats.errors import BadUsage
from devstats.migrate import migrate
from devstats.verify import verify
from tests.support.samples import BUILDING, guid, price, snapshot, their_snapshot, without
from tests.support.waiting import until

COLUMNS = "[PropertyObject.columns]\n"
SECTION = """
[PropertyObject.columns]
Rooms = { type = "int" }
SectionId = { refers = "Section" }

[Section.columns]
BuildingId = { refers = "Building" }
Name = { type = "text" }
"""
V2 = "property-object-price-changed.v2"
BOTH_TOPICS = f"""
[prices]
topics = ["property-object-price-changed.v1", "{V2}"]
[prices.columns]
NewPrice = {{ from = ["NewPrice", "Price.Amount"] }}
Reason = {{ type = "text" }}
"""


def test_inspect_needs_no_tables_writes_nothing_and_says_what_it_found(site, proxy):
    site.sql("DROP DATABASE $db SYNC")
    own = {"Title": "Квартира", "Cost": {"Amount": 5}}
    records = [{"payload": without(snapshot(n), "Price") | own} for n in (1, 2, 3)]
    site.publish(records, keyed_by=lambda record: record["payload"]["Id"])
    site.publish([b"<xml/>"])
    site.publish([price(1)], "prices", headers={"cap-msg-id": "7"})

    said = [
        " ".join(line.split())
        for line in site.cli("inspect", clickhouse_url=proxy.url).stdout.splitlines()
    ]

    for line in (
        "Body: payload (3).",
        "Key: equals the id (3).",
        "DeveloperId TenantId 100%",
        "Price - 0%",
        "Cost.Amount int 75% 5",
        "Would reject 1 x record: is not JSON: invalid character",
        "Message id: header cap-msg-id (1).",
    ):
        assert line in said
    assert not any(b"INSERT" in sql or b"CREATE" in sql for sql in proxy.statements)
    assert site.commits() == {}


def test_an_unfilled_column_is_named_by_the_dry_run_the_report_and_status(site):
    site.publish_catalogue(objects=0)
    site.publish([without(snapshot(1), "Price", "Floor") | {"Cost": 5}])
    for command in (["backfill", "--dry-run"], ["backfill"]):
        assert "no row has a value in Price, Floor" in site.cli(*command).stdout
    assert "devstats inspect PropertyObject" in site.findings()["unfilled-columns"]["action"]

    said = site.cli(
        "migrate", "--mapping", site.mapping_file(COLUMNS + "Price = { from = 'Cost' }")
    ).stdout
    assert "backfill the dimension" in site.findings()["unfilled-columns"]["action"]
    site.follow(said)
    assert "Note: PropertyObject: no row has a value in Floor" in site.cli("status").stdout

    migrate(site.servers, mapping=COLUMNS + "Price = { from = 'Cost' }\nFloor = false")
    assert site.json("status")["findings"] == []


def test_an_empty_column_is_no_finding_if_the_records_hold_nothing_else(site):
    site.publish([{"id": guid(9), "payload": {"Id": guid(1), "Version": 1, "MessageId": guid(5)}}])
    assert site.backfill().warnings == []
    assert site.json("status")["findings"] == []


def test_an_unfilled_parent_beside_an_unread_guid_is_not_confirmed(site):
    site.publish([without(snapshot(1), "BuildingId") | {"House": {"Ref": BUILDING}}])
    said = site.cli("backfill", exits=1).stderr
    assert "No row has a value in BuildingId" in said
    assert site.gate().unconfirmed == ["PropertyObject"]

    migrate(site.servers, mapping=site.follow(said).stdout)
    site.cli("backfill")
    assert site.rows()[0]["BuildingId"] == BUILDING


def test_a_dimension_and_a_column_arrive_under_running_consumers(site):
    site.create_topic("section-upserted.v1")
    site.publish_catalogue(objects=0)
    site.publish([snapshot(1, Rooms=1, SectionId=guid(70))])
    site.publish(
        [{"sectionId": guid(70), "version": 1, "name": "А", "buildingId": guid(71)}],
        "section-upserted.v1",
    )
    site.start("consume", "dimensions")
    site.wait_until_caught_up()

    said = site.cli("migrate", "--mapping", site.mapping_file(SECTION)).stdout
    site.publish([snapshot(2, Rooms=2)])
    until(lambda: [row["Rooms"] for row in site.rows()] == [None, 2])
    until(lambda: site.column("SELECT Name FROM $db.dim_section") == ["А"])

    assert "`devstats backfill PropertyObject Section`" in said
    site.follow(said)
    assert site.column("SELECT SectionName FROM $db.property_object_hierarchy ORDER BY 1") == [
        "А",
        None,
    ]
    assert site.column("SELECT Id FROM $db.dimension_gaps") == [guid(71)]
    assert [verdict["stream"] for verdict in site.json("verify")][-2:] == ["Section", "prices"]
    site.cli("migrate")
    assert site.cli("mapping").stdout == SECTION


def test_a_consumer_reads_again_what_it_decoded_by_a_former_mapping(site, proxy):
    """Its insert lands after a backfill has filled the new column, and would blank it."""

    def overtake(forward):
        migrate(site.servers, mapping=COLUMNS + "Rooms = { type = 'int' }")
        backfill(site.servers, ["PropertyObject"])
        return forward()

    site.publish([snapshot(1, Rooms=3)])
    with site.consuming(clickhouse=proxy.url):
        assert proxy.once(overtake).wait(30)
        site.wait_until_caught_up()
    assert site.rows()[0]["Rooms"] == 3


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("Floor = { type = 'text' }", "rebuild PropertyObject --mapping"),
        ("Id = { from = 'FlatId' }", "rebuild PropertyObject --mapping"),
        ("Rooms = { type = 'itn' }", "'int'"),
    ],
)
def test_a_refused_mapping_changes_nothing(site, proxy, change, cause):
    site.publish([snapshot(1)])
    site.backfill()
    with pytest.raises(BadUsage, match=cause):
        migrate(site.connect(clickhouse=proxy.url), mapping=f"{COLUMNS}{change}\n[Section]")
    assert all(statement.lstrip().startswith(b"SELECT") for statement in proxy.statements)


def test_a_file_as_windows_saves_it_and_names_that_look_like_sql(site, tmp_path):
    text = COLUMNS + (
        """'Комнат' = { type = "int", from = "a'); DROP {x:Int8} $db %s" }\nselect """
        """= { type = "text" }\n"""
    )
    (tmp_path / "m.toml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    site.publish([snapshot(1, **{"a'); DROP {x:Int8} $db %s": 4, "select": "s"})])
    for command in (
        ["migrate", "--mapping", tmp_path / "m.toml"],
        ["backfill"],
        ["verify"],
        ["rebuild", "PropertyObject"],
    ):
        site.cli(*command)
    assert (site.rows()[0]["Комнат"], site.rows()[0]["select"]) == (4, "s")


def test_a_removed_object_keeps_its_row_and_leaves_the_current_prices(site):
    migrate(
        site.servers,
        mapping='[PropertyObject]\nbody = "Snapshot"\nremoved = "IsDeleted"\n'
        + COLUMNS
        + "Price = { from = 'Cost.Amount' }",
    )
    site.publish(
        [their_snapshot(1), their_snapshot(2, IsDeleted=True), their_snapshot(3), their_snapshot(4)]
    )
    site.publish([None], key=guid(3))
    site.publish([b""], key=guid(4), timestamp=1_700_000_000_000)
    site.backfill()

    def removed():
        sql = (
            "SELECT PropertyObjectId FROM $db.property_object_hierarchy WHERE IsRemoved ORDER BY 1"
        )
        return site.column(sql)

    assert (removed(), len(site.rows())) == ([guid(2), guid(3)], 4)
    assert sorted(site.column("SELECT PropertyObjectId FROM $db.current_price")) == [
        guid(1),
        guid(4),
    ]
    site.publish([their_snapshot(3, 2, UpdatedAt="2200-01-01T00:00:00Z")])
    site.backfill()
    assert removed() == [guid(2)]


def test_two_topics_give_one_history_and_an_unmapped_one_is_a_finding(site):
    def v2(version):
        event = price(1, version, Reason="Акция")
        return without(event, "NewPrice") | {"Price": {"Amount": event["NewPrice"]}}

    site.publish_catalogue(objects=1)
    backfill(site.servers)
    site.create_topic(V2)
    site.publish([price(1, 3), price(1, 4)], "prices", headers={"id": "old"}, partition=0)
    assert site.findings() == {}
    site.publish([v2(4), v2(5)], V2, headers={"id": "new"}, partition=0)
    assert V2 in site.findings()["unmapped-topic"]["action"]

    migrate(site.servers, mapping=BOTH_TOPICS)
    assert backfill_prices(site.servers).dimensions[0].read == 4
    site.publish([v2(6)], V2)
    site.cli("consume", "prices", "--until-caught-up")
    assert site.column("SELECT Version FROM $db.price_history ORDER BY 1") == [3, 4, 5, 6]
    assert (site.findings(), verify(site.servers, ["prices"])[0].counts["equal"]) == ({}, 5)

    migrate(site.servers, mapping=BOTH_TOPICS.replace('"property-object-price-changed.v1", ', ""))
    site.delete_topic("prices")
    assert (site.findings(), verify(site.servers, ["prices"])[0].is_clean) == ({}, True)
