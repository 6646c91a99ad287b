"""Each grant that the manual lists is needed, and is named when it is lacking."""

import pytest

from tests.support.grants import GRANTS, create_users
from tests.support.samples import price


def first_failure(site, grants):
    """What the first command that fails says, on an operator's way from an empty server."""
    loader, admin = create_users(site, grants)
    site.sql("DROP DATABASE $db SYNC")
    site.publish_catalogue()
    site.publish([price(1, 3)], "prices")
    more_columns = site.mapping_file('[Layout.columns]\nRooms = { type = "int" }')
    other_type = site.mapping_file('[Layout.columns]\nRooms = { type = "text" }')
    steps = [
        ("migrate", admin),
        ("doctor", loader),
        ("backfill", loader),
        ("consume prices --until-caught-up", loader),
        ("verify --repair", loader),
        ("status", loader),
        (f"migrate --mapping {more_columns}", admin),
        (f"rebuild Layout --mapping {other_type}", admin),
        ("rebuild Layout --undo", admin),
    ]
    for command, user in steps:
        process = site.start(*command.split(), **user)
        said = " ".join("".join(process.communicate(timeout=60)).split())
        if process.returncode:
            return said
    return None


def test_they_suffice(site):
    assert first_failure(site, GRANTS) is None


# The embedded engine lets every user read the system tables.
@pytest.mark.parametrize("lacking", [g for g in GRANTS if "system." not in g[1]], ids=" ".join)
def test_one_that_is_lacking_is_named(site, lacking):
    said = first_failure(site, [grant for grant in GRANTS if grant != lacking])
    assert said, "the manual asks for a grant that nothing needs"
    # A grant on tables covers views too, and a view may be met first.
    assert lacking[0] in said.partition("necessary to have the grant")[2].replace("VIEW", "TABLE")
    assert "Traceback" not in said
