"""Exactly the ACLs that the manual lists, on a broker that denies all else."""

import re

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)

from tests.support import cluster, manual
from tests.support.samples import price
from tests.support.site import Site
from tests.support.waiting import until

AUTHORIZER = {
    "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    # The tests' own client, on the listener without a login.
    "super.users": "User:ANONYMOUS",
}
ACLS = re.findall(r"^\| (Topic|Group) `.*?\| `(\w+)`", manual.text("docs/deployment.md"), re.M)
OPTIONAL = ("Topic", "DescribeConfigs")
OPERATIONS = {"Read": AclOperation.READ, "DescribeConfigs": AclOperation.DESCRIBE_CONFIGS}
COMMANDS = ("backfill", "consume prices --until-caught-up", "verify", "rebuild Layout", "status")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    with cluster.running_servers(tmp_path_factory.mktemp("acls"), AUTHORIZER) as home:
        yield home


def as_the_loader(site: Site, acls):
    """The variables of a user who has those ACLs, and no other."""
    site.publish_catalogue()
    site.publish([price(1, 3)], "prices")
    allowed = (ResourcePatternType.PREFIXED, "User:loader", "*")
    bindings = [
        AclBinding(kind, f"{site.name}.", *allowed, OPERATIONS[name], AclPermissionType.ALLOW)
        for kind, name in acls
    ]
    for created in site.admin.create_acls(bindings).values():
        created.result()
    ours = AclBindingFilter(
        ResourceType.ANY, f"{site.name}.", *allowed, AclOperation.ANY, AclPermissionType.ANY
    )
    until(lambda: len(site.admin.describe_acls(ours).result()) == len(acls))
    return {"kafka_bootstrap_servers": "", "kafka_config": cluster.secure_config(site.home)}


def test_they_suffice(site):
    loader = as_the_loader(site, ACLS)
    assert "ACL " not in site.cli("doctor", **loader).stdout
    for command in ("inspect", *COMMANDS):
        site.cli(*command.split(), **loader)
    assert [len(site.rows()), len(site.rows("prices"))] == [4, 1]


@pytest.mark.parametrize("lacking", [acl for acl in ACLS if acl != OPTIONAL], ids=" ".join)
def test_one_that_is_lacking_is_named(site, lacking):
    loader = as_the_loader(site, [acl for acl in ACLS if acl != lacking])
    site.open_gate()
    for command in ("doctor", *COMMANDS):
        result = site.cli(*command.split(), exits=1, **loader)
        said = " ".join((result.stdout + result.stderr).split())
        assert f"{lacking[1]} on the {lacking[0].lower()}" in said, command
        assert "Retrying" not in said, command


def test_the_optional_one_is_named_and_stops_nothing(site):
    loader = as_the_loader(site, [acl for acl in ACLS if acl != OPTIONAL])
    assert "DescribeConfigs" in site.cli("doctor", **loader).stdout
    for command in COMMANDS:
        site.cli(*command.split(), **loader)
