"""Checks a set-up before its first run, with the checks that the loader makes.

It changes nothing.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from devstats.clickhouse import catalog, ledger, migrations, privileges
from devstats.contracts.mapping import Mapping, parse
from devstats.errors import DevstatsError, Missing, Stopped
from devstats.kafka.range_reader import sample
from devstats.loader.binding import bind
from devstats.loader.positions import check_owner
from devstats.servers import Servers

OLDEST_CLICKHOUSE = (24, 8)
RETRY_SECONDS = 3


@dataclass(frozen=True)
class Result:
    check: str
    state: Literal["ok", "warning", "failed"]
    detail: str
    """What was found and, unless all is well, its fix."""


class _Warning(Exception):
    """devstats will run, but the operator should know."""


def doctor(servers: Servers) -> list[Result]:
    return list(_results(servers.retrying_for(min(RETRY_SECONDS, servers.budget.seconds))))


def _results(servers: Servers) -> Iterator[Result]:
    yield (kafka := _run("Kafka", _kafka, servers))
    yield (clickhouse := _run("ClickHouse", _clickhouse, servers))
    has_schema = False
    if clickhouse.state != "failed":
        yield _run("Grants", _grants, servers)
        yield _run("Settings", _settings, servers)
        yield (schema := _run("Schema", _schema, servers))
        has_schema = schema.state == "ok"
    if kafka.state != "failed":
        mapping = servers.mapping() if has_schema else parse()
        yield (topics := _run("Topics", lambda s: _topics(s, mapping), servers))
        if topics.state != "failed":
            yield _run("ACLs", lambda s: _acls(s, mapping), servers)
            yield _run("Retention", lambda s: _retention(s, mapping), servers)
            if has_schema:
                yield _run("Groups", _groups, servers)
    if has_schema:
        yield _run("Backfill", _gate, servers)


def _run(name: str, check: Callable[[Servers], str], servers: Servers) -> Result:
    try:
        return Result(name, "ok", check(servers))
    except Stopped:
        raise
    except (_Warning, DevstatsError) as error:
        state: Literal["warning", "failed"] = "warning" if isinstance(error, _Warning) else "failed"
        return Result(name, state, " ".join(str(error).splitlines()))


def _kafka(servers: Servers) -> str:
    return f"Brokers: {servers.kafka.reach()}, at {servers.kafka.config.address}."


def _clickhouse(servers: Servers) -> str:
    version = str(servers.clickhouse.value("SELECT version()"))
    if tuple(map(int, version.split(".")[:2])) < OLDEST_CLICKHOUSE:
        raise _Warning(f"Version {version} is older than 24.8, which devstats needs. Upgrade it.")
    return f"Version {version}, at {servers.clickhouse.connection.address}."


def _grants(servers: Servers) -> str:
    privileges.check(servers.clickhouse)
    return f"May read and write {servers.clickhouse.name}."


def _settings(servers: Servers) -> str:
    servers.clickhouse.check_settings()
    return "A statement's own settings take effect."


def _schema(servers: Servers) -> str:
    found = catalog.read(servers.clickhouse)
    found.check_engine()
    if "schema_migrations" not in found.tables:
        raise _Warning("There is none yet. Run `devstats inspect`, then `devstats migrate`.")
    if pending := migrations.pending(servers.clickhouse, found):
        raise Missing(f"Not applied: {', '.join(pending)}. Run `devstats migrate`.")
    streams = servers.mapping().streams
    for stream in streams:
        found.fit_table(stream)
    return f"Up to date, with {len(streams)} streams."


def _topic_names(servers: Servers, mapping: Mapping) -> list[str]:
    return [name for stream in mapping.streams for name in servers.settings.topics(stream)]


def _topics(servers: Servers, mapping: Mapping) -> str:
    topics = [servers.kafka.topic(name) for name in _topic_names(servers, mapping)]
    return f"All {len(topics)} exist, and have ids."


def _acls(servers: Servers, mapping: Mapping) -> str:
    kafka, settings = servers.kafka, servers.settings
    for stream in mapping.streams:
        for topic in map(kafka.topic, settings.topics(stream)):
            for group in (settings.live_group(stream), settings.replay_group(stream)):
                kafka.committed(group, topic)
            sample(kafka, settings.replay_group(stream), topic, size=1)
    return "May read the topics and the groups' offsets."


def _retention(servers: Servers, mapping: Mapping) -> str:
    finite, of_prices = [], servers.settings.topics(mapping.prices)
    for name in _topic_names(servers, mapping):
        if (settings := servers.kafka.settings_of(servers.kafka.topic(name))) is None:
            raise _Warning("Unknown. To see it, grant the ACL DescribeConfigs on the topics.")
        if name in of_prices and "compact" in settings["cleanup.policy"]:
            raise _Warning(
                f"{name} is compacted, so a replay restores only each key's last price. "
                "Set its cleanup.policy to delete, and retention.ms to -1."
            )
        has_a_limit = (settings["retention.ms"], settings["retention.bytes"]) != ("-1", "-1")
        if has_a_limit and "delete" in settings["cleanup.policy"]:
            finite.append(name)
    if finite:
        raise _Warning(
            f"Finite in {len(finite)} topics, such as {finite[0]}. A replay restores only what "
            "the log holds: set retention.ms to -1, or compact the snapshots' topics."
        )
    return "Every price event is kept, and at least each key's last snapshot."


def _groups(servers: Servers) -> str:
    found = catalog.read(servers.clickhouse)
    for stream in servers.mapping().streams:
        binding = bind(servers, stream, found=found)
        for topic in binding.topics:
            check_owner(binding, topic)
    return f"No other database uses the prefix {servers.settings.group_prefix}."


def _gate(servers: Servers) -> str:
    if not (gate := ledger.gate(servers.clickhouse)).is_open:
        raise _Warning(f"{gate} Run `devstats backfill`.")
    return str(gate)
