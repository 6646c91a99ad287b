"""The manual's two ClickHouse users."""

import re

from tests.support.manual import blocks

LOADER, ADMIN = "devstats", "devstats_admin"
GRANTS = [
    (privilege, target, user)
    for privileges, target, user in re.findall(
        r"GRANT ([^;]+?)\s+ON (\S+) TO (\w+);", blocks("docs/deployment.md", "sql")[0]
    )
    for privilege in re.split(r",\s+", privileges)
]


def create_users(site, grants):
    """Returns each user's variables for `Site.cli`."""
    for user in (LOADER, ADMIN):
        site.sql(f"CREATE USER {user}_{site.name}")
    for privilege, target, user in grants:
        target = target.replace("pin_dev_stats", "$db")
        site.sql(f"GRANT {privilege} ON {target} TO {user}_{site.name}")
    url = site.home.addresses.clickhouse
    return [
        {"clickhouse_url": url.replace("default", f"{user}_{site.name}")}
        for user in (LOADER, ADMIN)
    ]
