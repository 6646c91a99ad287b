"""Dead letters, put through today's mapping and decoder again."""

from dataclasses import replace

from devstats.clickhouse import dead_letters
from devstats.clickhouse.dead_letters import Filter
from devstats.contracts.counts import Counts
from devstats.loader.binding import bind
from devstats.loader.retry_letters import retry_letters
from devstats.servers import Servers


def replay_dead_letters(servers: Servers, selected: Filter | None = None) -> Counts:
    """What loads now is closed, after its row is stored. What still fails stays open."""
    selected, total = selected or Filter(), Counts()
    mapping = servers.starting_up().mapping()
    groups = dead_letters.by_reason(servers.clickhouse, selected)
    for name in dict.fromkeys(group.stream for group in groups):
        binding = bind(servers, mapping.named(name), topics=[])
        total += retry_letters(binding, replace(selected, stream=name))
    return total
