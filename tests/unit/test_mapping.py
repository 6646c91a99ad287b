"""What a mapping file means, what is said of its mistakes, and what `--suggest` proposes."""

from decimal import Decimal
from itertools import count

import pytest

from devstats.contracts.mapping import parse
from devstats.contracts.mapping_edits import with_section_of
from devstats.contracts.streams import BUILT_IN
from devstats.errors import BadUsage
from devstats.inspect.suggestion import improved
from tests.support.decoding import outcome, record
from tests.support.samples import BUILDING, guid, price, snapshot, their_snapshot, without

COLUMNS = "[PropertyObject.columns]\n"


@pytest.mark.parametrize(
    ("text", "key", "fix"),
    [
        ("time_zone = 'Europe/Moskow'", "time_zone", "'Europe/Moscow'"),
        ("timezone = 'UTC'", "timezone", "'time_zone'"),
        ("[PropertyObject]\nbodi = 'A'", "PropertyObject.bodi", "'body'"),
        ("[PropertyObject]\nremoved = true", "PropertyObject.removed", "in quotes"),
        (
            "[PropertyObjects.columns]\nPrice = { from = 'A' }",
            "PropertyObjects.columns.Price",
            "[PropertyObject]",
        ),
        ("[PropertyObjects]\nbody = 'S'", "PropertyObjects", "[PropertyObject]"),
        ("[price.columns]\nNote = { type = 'text' }", "price", "[prices]"),
        (COLUMNS + "Price = { form = 'A' }", "Price.form", "'from'"),
        (COLUMNS + "Price = 'Cost.Amount'", "columns.Price", "{ from ="),
        (COLUMNS + "Price = { from = 'Cost..Amount' }", "Price.from", "joined by dots"),
        (COLUMNS + "Prise = { from = 'A' }", "columns.Prise", "did you mean Price"),
        (COLUMNS + "Rooms = { type = 'integer' }", "Rooms.type", "'int'"),
        (
            COLUMNS + "Rooms = { type = 'int', need = 'required' }",
            "Rooms.need",
            "from, type, refers",
        ),
        (COLUMNS + "WingId = { refers = 'Bilding' }", "WingId.refers", "'Building'"),
        (COLUMNS + "Id = false", "columns.Id", "Every record must have it"),
        (COLUMNS + "ProjectId = { type = 'text' }", "ProjectId.type", "Leave `type` out"),
        (COLUMNS + "payload = { type = 'text' }", "columns.payload", "taken"),
        (COLUMNS + "source_version = { type = 'int' }", "columns.source_version", "taken"),
        (COLUMNS + "A = { type = 'int' }\na = { type = 'int' }", "columns.a", "taken"),
        (COLUMNS + "'a` Int8) --' = { type = 'int' }", "a` Int8", "letters, digits"),
        ("['x; DROP'.columns]", "x; DROP", "Latin letters"),
        ("[LayoutStandby]", "LayoutStandby", "uses that name"),
        ("[layout_group]\n[LayoutGroup]", "LayoutGroup", "the same stream"),
        ("[Section]\ntopics = ['layout-upserted.v1']", "Section.topics", "Layout reads"),
        ("[prices]\nremoved = 'Gone'", "prices.removed", "never removed"),
        ("[prices.columns]\nNewPrice = { type = 'text' }", "NewPrice.type", "contract fixes"),
        ("[prices", "not valid TOML", "end of document"),
        ("#" * 70_000, "larger than", "64 KiB"),
    ],
    ids=count(),
)
def test_a_mistake_is_refused_with_its_key_and_the_likely_fix(text, key, fix):
    with pytest.raises(BadUsage) as refusal:
        parse(text)
    assert key in str(refusal.value)
    assert fix in str(refusal.value)


def test_every_type_and_a_list_of_paths():
    kinds = {
        "guid": guid(5),
        "text": "т",
        "int": -7,
        "decimal": Decimal("1.2345"),
        "money": Decimal("-1.25"),
        "bool": True,
    }
    lines = [
        f"'Поле_{kind}' = {{ type = '{kind}', from = ['Old.{kind}', 'New.{kind}'] }}"
        for kind in kinds
    ]
    stream = parse(COLUMNS + "\n".join([*lines, "BuildingId = false"])).named("PropertyObject")
    row = outcome(snapshot(1, new=kinds, old={"int": None}), stream)
    assert {kind: row[f"Поле_{kind}"] for kind in kinds} == kinds
    assert row["BuildingId"] is None


def test_one_streams_section_moves_between_files_and_the_rest_stays():
    old = parse(
        "# ours\n[Layout.columns]\nA = { type = 'int' }\n[Building.columns]\nB = { type = 'int' }\n"
    )
    new = parse("[layout.columns]\nA = { type = 'text' }\n")
    merged = with_section_of(new, "Layout", old)
    assert (merged.named("Layout"), merged.named("Building")) == (
        new.named("Layout"),
        old.named("Building"),
    )
    assert "# ours" in merged.text
    assert with_section_of(BUILT_IN, "Layout", merged).named("Layout") == BUILT_IN.named("Layout")


def suggested(bodies, name="PropertyObject", text=""):
    records = [record(body, guid(number)) for number, body in enumerate(bodies, 1)]
    return improved(parse(text), name, records)


def test_the_suggestion_finds_the_body_fills_columns_and_keeps_what_is_in_force():
    ours = "# why\ntime_zone = 'UTC'\n[PropertyObject.columns]\nLayoutId = false # none here\n"
    mapping = suggested(map(their_snapshot, (1, 2)), text=ours)
    row = outcome(their_snapshot(1), mapping.named("PropertyObject"))

    assert (row["Id"], row["Price"], row["Rooms"], row["IsRemoved"]) == (
        guid(1),
        Decimal("5400000.50"),
        2,
        False,
    )
    assert (row["Title"], row["LayoutId"], mapping.time_zone) == ("Квартира 1", None, "UTC")
    assert "# none here" in mapping.text
    assert (
        improved(mapping, "PropertyObject", [record(their_snapshot(1), guid(1))]).text
        == mapping.text
    )


def test_the_suggestion_takes_the_id_from_the_key_and_tells_like_fields_apart():
    def theirs(number):
        kept = without(snapshot(number), "BuildingId", "Price", "PricePerMeter", "Name")
        cost = {"PerMeter": 2, "Total": 100}
        house = {"Id": BUILDING, "Number": "7"}
        return kept | {
            "Id": guid(900),
            "FlatGuid": guid(number),
            "Price": cost,
            "House": house,
            "Payload": 1,
        }

    row = outcome(theirs(1), suggested(map(theirs, (1, 2))).named("PropertyObject"))
    assert (row["Id"], row["Price"], row["PricePerMeter"], row["BuildingId"]) == (
        guid(1),
        100,
        2,
        BUILDING,
    )
    assert (row["Number"], row["HouseNumber"], row["PayloadField"]) == ("1", "7", 1)


def test_odd_names_and_examples_still_give_a_file_that_applies():
    odd = {"a.b": 1, "9 lives": 2, "": 3, "Tags": [1], 'q"\n': "x\n[prices]\x7f", "Вид": "парк"}
    assert "Вид" in suggested([price(1, **odd)], "prices").prices.columns
