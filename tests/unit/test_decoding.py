"""A record gives its clean row, a tombstone or a reason, whatever its spelling and neighbours."""

import base64
import uuid
from decimal import Decimal

import msgspec
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic.alias_generators import to_snake

from devstats.contracts.fields import TYPES
from devstats.contracts.mapping import parse
from devstats.contracts.streams import DIMENSIONS, PRICES, STREAMS
from devstats.decoding import message_ids, values
from devstats.decoding.decoder import Decoder
from tests.support import fuzzing
from tests.support.decoding import OBJECTS, outcome, outcomes, record
from tests.support.forms import BAD_PRICES, BAD_SNAPSHOTS, FORMS, renamed
from tests.support.samples import encode, guid, named, price, snapshot, without

anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)
TOMBSTONES = [
    None,
    b"",
    b"null",
    {"schema": None, "payload": None},
    {"schema": {}, "payload": None},
]
KNOWN_RECORDS = [
    *(form(sample(n)) for n, form in enumerate(FORMS.values(), 1) for sample in (snapshot, price)),
    *(bad for bad, _ in BAD_PRICES + BAD_SNAPSHOTS[:-2]),
    *TOMBSTONES,
    snapshot(1, id=guid(2), price=5, PRICE={"Value": 6}),
    snapshot(1) | {f"Extra{number}": number for number in range(300)},
]


@settings(max_examples=60)
@given(
    st.sampled_from(STREAMS), st.lists(st.binary() | anything.map(encode), min_size=1, max_size=5)
)
def test_any_bytes_give_a_reason_or_a_tombstone(stream, texts):
    assert not any(isinstance(found, dict) for found in outcomes(list(map(record, texts)), stream))


@settings(max_examples=40)
@given(
    st.sampled_from([OBJECTS, PRICES]),
    st.lists(
        st.tuples(
            st.sampled_from(KNOWN_RECORDS), st.sampled_from([None, guid(1), guid(2), guid(999)])
        ),
        min_size=2,
        max_size=6,
    ),
)
def test_a_record_decodes_the_same_alone_as_in_any_batch(stream, keyed):
    records, decoder = [record(*pair) for pair in keyed], Decoder(stream)
    alone = [outcomes([one], stream)[0] for one in records]
    assert outcomes(records, decoder=decoder) == alone
    # Nor does what the decoder has seen before matter.
    assert outcomes(records[::-1], decoder=decoder) == alone[::-1]


@st.composite
def disguised(draw, body):
    """The body in any spelling, with unknown fields, in envelopes with ids of their own."""
    separator = draw(st.sampled_from(["", "_", "-", " "]))
    case = draw(st.sampled_from([str.upper, str.lower, str.title, str.swapcase]))

    def spell(name):
        return case(separator.join(to_snake(name).split("_")))

    noise = st.dictionaries(st.text().map("x{}".format), anything, max_size=2)
    found = renamed(body, spell) | draw(noise)
    for field in draw(
        st.lists(st.sampled_from(["message", "data", "payload", "data_base64"]), max_size=3)
    ):
        as_text = encode(found).decode()
        inner = (
            base64.b64encode(as_text.encode()).decode()
            if "64" in field
            else draw(st.sampled_from([found, as_text]))
        )
        own = {"Id": guid(999), "Version": 9, "Status": "Sent", "ProjectId": guid(998)}
        kept = draw(st.sets(st.sampled_from(list(own))))
        found = {spell(field): inner, **{name: own[name] for name in kept}} | draw(noise)
    return found


@settings(max_examples=120)
@given(st.data(), st.sampled_from([OBJECTS, PRICES]), st.sampled_from([None, guid(1)]))
def test_any_spelling_in_any_envelope_gives_the_clean_row(data, stream, key):
    body, own = (
        (snapshot(1), ["Payload"]) if stream is OBJECTS else (price(1), ["FactId", "SourceEventId"])
    )
    found = outcome(data.draw(disguised(body)), stream, key=key)
    assert without(found, *own) == without(outcome(body, stream), *own)


@settings(max_examples=120)
@given(
    st.data(),
    st.sampled_from([{"Id": guid(1), "Version": 1}, {"Id": guid(1)}, snapshot(1, Version=None)]),
)
def test_a_poor_body_is_never_stored_under_its_envelopes_id(data, body):
    found = outcome(data.draw(disguised(body)), key=guid(1))
    assert found["Id"] == guid(1) if body.get("Version") else "Version: is missing" in found


@pytest.mark.parametrize("key", [None, guid(1), f'"{guid(1).upper()}"', f'{{"Id": "{guid(1)}"}}'])
def test_a_snapshot_with_data_of_its_own_stays_itself(key):
    assert outcome(snapshot(1, Data={"Id": guid(2), "Version": 9}), key=key)["Id"] == guid(1)


def test_of_several_ids_the_key_stands_and_then_the_dimensions_own():
    both = snapshot(1, PropertyObjectId=guid(2))
    assert [outcome(both, key=key)["Id"] for key in (guid(1), guid(2), guid(3), None)] == [
        guid(1),
        *[guid(2)] * 3,
    ]


def test_a_users_columns_do_not_decide_where_the_body_is():
    mapped = parse('[Developer.columns]\nA = { type = "int" }\nB = { type = "int" }').named(
        "Developer"
    )
    both = {
        "Id": guid(1),
        "Version": 1,
        "A": 1,
        "B": 1,
        "data": {"Id": guid(2), "Version": 1, "Title": "Д"},
    }
    assert (outcome(both, mapped)["Id"], outcome(both, mapped)["Name"]) == (guid(2), "Д")


def test_a_declared_body_is_the_only_place_to_look():
    mapped = parse('[PropertyObject]\nbody = "Envelope.Snapshot"').named("PropertyObject")
    assert outcome({"Id": guid(9), "Version": 1, "envelope": {"SNAPSHOT": snapshot(1)}}, mapped)[
        "Id"
    ] == guid(1)
    assert outcome(snapshot(1), mapped) == "body: there is no object at Envelope.Snapshot"
    either = parse('[PropertyObject]\nbody = ["Snapshot", "."]').named("PropertyObject")
    found = outcomes([record(snapshot(1)), record({"Snapshot": snapshot(2)})], either)
    assert [row["Id"] for row in found] == [guid(1), guid(2)]


@pytest.mark.parametrize("value", TOMBSTONES)
def test_a_tombstone_names_what_was_removed(value):
    decoded = Decoder(OBJECTS).decode([record(value, guid(1)), record(value, "no Guid")])
    assert (decoded.tombstones, decoded.removals["Id"].to_list()) == (2, [guid(1)])


@settings(max_examples=20)
@given(st.lists(st.tuples(st.sampled_from([*snapshot(1)][2:]), anything), min_size=1, max_size=30))
def test_no_optional_value_costs_a_snapshot(changes):
    found = outcomes([record(snapshot(1, **{name: value})) for name, value in changes])
    assert [row["Id"] for row in found] == [guid(1)] * len(changes)


@pytest.mark.parametrize("stream", DIMENSIONS, ids=lambda stream: stream.name)
def test_only_id_and_version_can_reject_a_snapshot(stream):
    """So checking no more of a superseded one costs no dead letter."""
    junk = {column.name: [] for column in stream.fields}
    assert outcome(junk | {"Id": guid(1), "Version": 1}, stream)["Id"] == guid(1)


@settings(max_examples=20)
@given(
    st.lists(
        st.tuples(st.sampled_from([*price(1)]), st.booleans() | st.lists(anything, max_size=2)),
        min_size=1,
        max_size=30,
    )
)
def test_a_bad_price_field_is_rejected_and_named(changes):
    """No field of a price event can be a list, or true or false."""
    found = outcomes([record(price(1, **{name: value})) for name, value in changes], PRICES)
    for (name, _), reason in zip(changes, found, strict=True):
        assert isinstance(reason, str)
        assert reason.startswith(name)


@settings(max_examples=25)
@given(
    st.lists(
        st.decimals(allow_nan=False, allow_infinity=False) | st.decimals(-1, 10**13, places=2),
        min_size=1,
        max_size=40,
    )
)
def test_money_is_exact_or_refused(amounts):
    found = outcomes([record(price(1, NewPrice=amount)) for amount in amounts], PRICES)
    for amount, one in zip(amounts, found, strict=True):
        _, digits, exponent = amount.as_tuple()
        fits = 0 <= amount < 10**12 and not any(digits[max(0, len(digits) + exponent + 2) :])
        assert one["NewPrice"] == amount if fits else one.startswith("NewPrice")


@pytest.mark.parametrize("field_type", TYPES.values(), ids=TYPES)
@settings(max_examples=12)
@given(data=st.data())
def test_the_everyday_pattern_passes_only_what_the_validator_takes_alike(field_type, data):
    spelled = st.from_regex(
        field_type.everyday,
        fullmatch=True,
        alphabet=st.characters(min_codepoint=32, max_codepoint=0x4FF, exclude_characters='"')
        if field_type.family != "text"
        else st.characters(min_codepoint=32, max_codepoint=0x4FF),
    )
    if field_type.family == "time":
        zones = st.sampled_from(["Z", "+03:00", "-09:45", "+14:59"])
        spelled |= st.builds("{:%Y-%m-%dT%H:%M:%S.%f}9{}".format, st.datetimes(), zones)
    texts = [
        text.replace('"', "") for text in data.draw(st.lists(spelled, min_size=10, max_size=10))
    ]
    [read] = values.read([(field_type, pl.Series([f'"{text}"' for text in texts]))])
    for text, value in zip(texts, read.values, strict=True):
        try:
            expected = field_type.validate(text)
        except ValueError:
            expected = None
        assert value == expected


@pytest.mark.parametrize(
    ("sent", "message_id"),
    [
        (price(1, MESSAGE_ID=guid(5)), f"{guid(1)}:1"),
        (price(1, messageId=1719), "1719"),
        (price(1, MessageId=Decimal("1.50")), "1.50"),
        (price(1, MessageId=True, message_id=f"{{{guid(5).upper()}}}"), guid(5)),
        ({"ID": guid(5), "payload": price(1)}, f"{guid(1)}:1"),
        ({"id": guid(5), "data": {"payload": price(1, MessageId=guid(6))}}, guid(6)),
    ],
)
def test_message_ids_are_those_of_the_first_release(sent, message_id):
    assert outcome(sent, PRICES)["SourceEventId"] == message_id


@given(st.text())
def test_a_name_based_id_is_uuid5(text):
    assert message_ids.name_based(text) == str(
        uuid.uuid5(uuid.UUID(bytes=message_ids.NAMESPACE), text)
    )


def test_a_name_that_json_escapes_and_a_lone_surrogate_harm_no_other_field():
    odd = encode(snapshot(1, **{'a"b': 1}))[:-1] + rb', "\u0046loor": 9}'
    lone = encode(snapshot(2, Status=msgspec.Raw(rb'"\ud800"')))
    found = outcomes([record(odd), record(lone), record(snapshot(3))], named("PropertyObject"))
    assert (found[0]["Floor"], found[2]["Id"]) == (9, guid(3))
    assert "is not JSON" in found[1] or found[1]["Status"] is None


def test_the_fuzzer_starts_from_inputs_that_pass_its_check():
    seeds = fuzzing.seeds()
    assert seeds
    for seed in seeds:
        fuzzing.check(seed)
