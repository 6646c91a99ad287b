from devstats.health.incidents import QUIET_SECONDS, review
from devstats.health.model import Finding


def alerts(rounds):
    """The minutes at which alerts are sent, given each minute's findings; None is an outage."""
    incidents, sent = {}, []
    for minute, findings in enumerate(rounds):
        changes = list(
            review(incidents, findings or [], minute * 60, is_complete=findings is not None)
        )
        incidents = {
            k: i for k, i in (incidents | {c.key: c.incident for c in changes}).items() if i
        }
        sent += [(minute, change.message.split()[0]) for change in changes if change.message]
    return sent


def about(*items, grace=0):
    return [Finding("kind", "Wrong", "act", items=items, grace_seconds=grace)]


def test_an_incident_alerts_once_and_is_not_over_while_unknown():
    rounds = [[], about("a"), about("a"), None, about("a"), [], [], about("a")]
    assert alerts(rounds) == [(1, "Wrong"), (5, "Over:"), (7, "Wrong")]


def test_more_items_in_an_open_incident_are_told_but_not_at_once():
    quiet = QUIET_SECONDS // 60
    assert alerts([about("1"), *[about("50000")] * 3 * quiet]) == [(0, "Wrong"), (quiet, "Wrong")]


def test_only_an_id_that_stays_missing_for_ten_minutes_alerts():
    passing = [about(str(n), grace=600) for n in range(20)]
    assert alerts([*passing, []]) == []
    assert alerts([about("a", grace=600)] * 12) == [(10, "Wrong")]
