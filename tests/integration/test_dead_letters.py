from devstats.backfill import backfill_prices
from devstats.clickhouse import dead_letters
from devstats.dlq import replay_dead_letters
from tests.support.samples import guid, price, snapshot

LENIENT = {"max_reject_share": 1}


def states(site):
    return [letter["State"] for letter in site.dead_letters()]


def test_replays_do_not_duplicate_entries_and_list_groups_them(site):
    site.publish([b"\x1b[2J", b" ?", snapshot(1, Id=None)], partition=0)
    site.backfill(**LENIENT)
    site.backfill(**LENIENT)

    groups = site.json("dlq", "list")
    assert [(g["reason"], g["count"]) for g in groups] == [
        ("record: is not JSON: invalid character", 2),
        ("Id: is missing", 1),
    ]
    assert [
        letter["offset"] for letter in site.json("dlq", "list", "--each", "--reason", "JSON")
    ] == [0, 1]
    assert "\\x1b[2J" in site.cli("dlq", "list", "--each").stdout
    assert site.json("dlq", "list", "--reason", "' OR 1=1 --") == []


def test_replay_loads_what_it_can_and_the_rest_stays(site):
    site.open_gate()
    site.alter("ADD CONSTRAINT cheap CHECK NewPrice < 150", "prices")
    site.alter("ADD CONSTRAINT first CHECK SourceVersion = 1")
    site.publish([price(1, 2), b"?"], "prices", partition=1, headers={"MessageId": guid(500)})
    site.publish([{"Id": guid(1), "Version": 2}], timestamp=1_700_000_000_000)
    backfill_prices(site.connect(**LENIENT))
    site.backfill(**LENIENT)
    assert site.json("dlq", "replay", exits=1) == {"loaded": 0, "still_failing": 3}

    site.alter("DROP CONSTRAINT cheap", "prices")
    site.alter("DROP CONSTRAINT first")
    assert site.json("dlq", "replay", exits=1) == {"loaded": 2, "still_failing": 1}

    assert states(site) == ["replayed", "replayed", "open"]
    assert [fact["FactId"] for fact in site.rows("prices")] == [guid(500)]
    assert [row["UpsertedAt"] for row in site.rows()] == ["2023-11-14T22:13:20.000000Z"]


def test_replay_pages_through_all(site, monkeypatch):
    site.publish([b"?" * 10] * 9)
    site.backfill(**LENIENT)
    monkeypatch.setattr(dead_letters, "PAGE_RECORDS", 2)
    assert replay_dead_letters(site.servers).read == 9


def test_discard_needs_a_filter_and_is_final(site):
    site.publish([b"?", b"?", snapshot(1, Id=None)], partition=0)
    site.backfill(**LENIENT)

    assert "--all" in site.cli("dlq", "discard", exits=2).stderr
    assert "--all" in site.cli("dlq", "discard", "--reason", "", exits=2).stderr
    assert site.json("dlq", "discard", "--offset", "0") == {"discarded": 1}
    site.backfill(**LENIENT)
    assert states(site) == ["discarded", "open", "open"]
    assert site.json("dlq", "discard", "--all") == {"discarded": 2}


def test_a_recreated_topics_offsets_are_other_records(site):
    for _ in range(2):
        site.recreate_topic()
        site.publish([b"?"])
        site.backfill(**LENIENT)
    assert states(site) == ["open", "open"]
