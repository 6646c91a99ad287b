"""Creates or upgrades the schema."""

from devstats.clickhouse import migrations
from devstats.servers import Servers


def migrate(servers: Servers, cluster: str | None = None) -> list[str]:
    """Returns the names of the migrations that it ran."""
    return migrations.apply(servers.starting_up().clickhouse, cluster)
