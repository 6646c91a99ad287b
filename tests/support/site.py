"""One test's own database, topics and groups on the shared servers."""

import json
import os
import re
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from threading import Event

from confluent_kafka import Producer, TopicPartition
from confluent_kafka.admin import NewPartitions
from kafka import KafkaProducer

from devstats.backfill import backfill
from devstats.clickhouse import ledger
from devstats.contracts.streams import STREAMS
from devstats.errors import Stopped
from devstats.ingest import consume
from devstats.kafka.publisher import create_topics
from devstats.migrate import migrate
from devstats.servers import Servers
from devstats.settings import Settings
from tests.support.cluster import bootstrap
from tests.support.samples import PARENTS, encode, named, snapshot
from tests.support.waiting import until

OBJECTS = "PropertyObject"
QUICK_GROUPS = {"session.timeout.ms": 2000, "heartbeat.interval.ms": 200}


class Site:
    def __init__(self, home, partitions=2, python=None):
        """With `python`, commands run on that interpreter's devstats, and it makes the schema."""
        self.home, self.partitions, self.python = home, partitions, python
        self.name = f"t{uuid.uuid4().hex[:10]}"
        self.names = dict.fromkeys(("database", "topic_prefix", "group_prefix"), self.name)
        self.servers = self.connect()
        self.producer = self.new_producer()
        self._cleanup, self._topics = ExitStack(), set()

    def __enter__(self):
        self.cli("migrate") if self.python else migrate(self.servers)
        self._create([stream.name for stream in STREAMS], self.partitions)
        return self

    def __exit__(self, *_):
        self._cleanup.close()
        self.sql("DROP DATABASE IF EXISTS $db SYNC")
        for deleted in self.admin.delete_topics(list(self._topics)).values():
            deleted.exception()
        self.producer.close()

    @property
    def admin(self):
        return self.servers.kafka.admin()

    def connect(self, kafka=(), clickhouse=None, on_progress=lambda _: None, stop=None, **settings):
        return Servers(
            {"bootstrap.servers": bootstrap(self.home), **QUICK_GROUPS, **dict(kafka)},
            clickhouse or self.home.addresses.clickhouse,
            Settings(**self.names, **{"retry_seconds": 20} | settings),
            on_progress=on_progress,
            stop=stop,
        )

    # Kafka

    def topic(self, stream=OBJECTS):
        """Of a built-in stream, or by its name after the prefix."""
        return f"{self.name}.{stream if '.' in stream else named(stream).topics[0]}"

    def new_producer(self, **config):
        quiet = {"linger.ms": 1, "message.max.bytes": 12 * 2**20, "log_level": 0}
        return Producer({"bootstrap.servers": bootstrap(self.home), **quiet, **config})

    def publish(self, records, stream=OBJECTS, producer=None, keyed_by=None, **options):
        """Records go round the partitions unless one is named. Returns each (partition, offset)."""
        producer, delivered = self.producer if producer is None else producer, {}
        for number, record in enumerate(records):
            key = {"key": keyed_by(record)} if keyed_by else {}
            producer.produce(
                self.topic(stream),
                encode(record) if isinstance(record, dict) else record,
                on_delivery=lambda _, message, number=number: delivered.update({number: message}),
                **{"partition": number % self.partitions} | key | options,
            )
        assert producer.flush(60) == 0
        assert not any(message.error() for message in delivered.values())
        return [(message.partition(), message.offset()) for _, message in sorted(delivered.items())]

    def publish_raw(self, stream, record, timestamp):
        """Our own driver cannot send a record with no timestamp."""
        with closing(KafkaProducer(bootstrap_servers=self.home.addresses.kafka)) as producer:
            producer.send(
                self.topic(stream), encode(record), partition=0, timestamp_ms=timestamp
            ).get(30)

    def publish_catalogue(self, objects=4):
        for dimension, parent_id in PARENTS.items():
            self.publish([snapshot(0, Id=parent_id, Name=f"Имя {dimension}")], dimension)
        self.publish([snapshot(n, version) for version in (1, 2) for n in range(1, objects + 1)])

    def transaction(self):
        producer = self.new_producer(**{"transactional.id": uuid.uuid4().hex})
        producer.init_transactions(30)
        producer.begin_transaction()
        return producer

    def recreate_topic(self, stream=OBJECTS, **config):
        self.delete_topic(stream)
        self._create([stream], self.partitions, config)
        self.producer.close()
        self.producer = self.new_producer()

    def delete_topic(self, stream=OBJECTS):
        self.admin.delete_topics([self.topic(stream)])[self.topic(stream)].result()
        until(
            lambda: self.topic(stream) not in self.admin.list_topics(timeout=10).topics, pause=0.02
        )

    def add_partition(self, stream=OBJECTS):
        number = len(self.ends(stream))
        request = [NewPartitions(self.topic(stream), number + 1)]
        self.admin.create_partitions(request)[self.topic(stream)].result()
        until(lambda: number in self.ends(stream), pause=0.02)
        self.producer.list_topics(self.topic(stream), timeout=10)
        return number

    def expire(self, partition, before, stream=OBJECTS):
        """What retention does."""
        request = [TopicPartition(self.topic(stream), partition, before)]
        for done in self.admin.delete_records(request).values():
            done.result()

    def ends(self, stream=OBJECTS):
        kafka = self.servers.kafka
        return {
            p: bounds.end for p, bounds in kafka.bounds(kafka.topic(self.topic(stream))).items()
        }

    def commits(self, stream=OBJECTS, live=False):
        kafka, settings = self.servers.kafka, self.servers.settings
        group = (settings.live_group if live else settings.replay_group)(named(stream))
        return kafka.committed(group, kafka.topic(self.topic(stream)))

    def offsets(self, stream=OBJECTS, live=False):
        return {
            partition: commit.offset for partition, commit in self.commits(stream, live).items()
        }

    def members(self, stream=OBJECTS):
        """Through a new client, since an old one aborts after a broker's restart."""
        group, admin = self.servers.settings.live_group(named(stream)), self.connect().kafka.admin()
        return len(admin.describe_consumer_groups([group])[group].result(30).members)

    def wait_until_caught_up(self, stream=OBJECTS):
        until(lambda: self.offsets(stream, live=True) == self.ends(stream), 60)

    def create_topic(self, name):
        self._create([name], self.partitions)

    def _create(self, streams, partitions, config=None):
        topics = {self.topic(name): partitions for name in streams}
        self._topics |= topics.keys()
        create_topics(self.servers.kafka, topics, config or {})

    # ClickHouse

    def sql(self, statement):
        self.servers.clickhouse.execute(statement)

    def select(self, statement):
        return self.servers.clickhouse.select(dict, statement)

    def column(self, statement):
        return [next(iter(row.values())) for row in self.select(statement)]

    def rows(self, stream=OBJECTS):
        table, key = named(stream).table, ", ".join(named(stream).kind.key)
        return self.select(f"SELECT * FROM $db.{table} FINAL ORDER BY {key}")

    def versions(self, stream=OBJECTS):
        """Object number to Version."""
        return {int(row["Id"][:8], 16): row["SourceVersion"] for row in self.rows(stream)}

    def dead_letters(self):
        columns = "Partition, Offset, Reason, State"
        return self.select(
            f"SELECT {columns} FROM $db.dead_letters FINAL ORDER BY Partition, Offset"
        )

    def stop_inserts(self):
        """The server answers each insert with an error that is worth a retry."""
        self.alter("MODIFY SETTING max_parts_in_total = 0")

    def allow_inserts(self):
        self.alter("RESET SETTING max_parts_in_total")

    def alter(self, change, stream=OBJECTS):
        self.sql(f"ALTER TABLE $db.{named(stream).table} {change} SETTINGS mutations_sync = 2")

    def gate(self):
        return ledger.gate(self.servers.clickhouse)

    def open_gate(self):
        for name in ledger.GATING:
            self.sql(
                f"""INSERT INTO $db.backfill_runs (RunId, Dimension, Outcome, FromLogStart)
                    $insert_settings VALUES ('test', '{name}', 'confirmed', true)"""
            )

    # The product

    def backfill(self, start="earliest", **options):
        """Of the property objects alone."""
        return backfill(self.connect(**options), [OBJECTS], start).dimensions[0]

    @contextmanager
    def consuming(self, *streams, **options):
        stop = Event()
        servers = self.connect(stop=stop, **options)
        with ThreadPoolExecutor(1) as thread:
            running = thread.submit(consume, servers, [named(s) for s in streams or [OBJECTS]])
            try:
                yield running
            finally:
                stop.set()
                with suppress(Stopped):
                    running.result()

    def environment(self, **variables):
        settings = self.names | {
            "kafka_bootstrap_servers": bootstrap(self.home),
            "kafka_config": json.dumps(QUICK_GROUPS),
            "clickhouse_url": self.home.addresses.clickhouse,
            "sandbox_dir": self.home.path / "none",
        }
        return os.environ | {
            f"DEVSTATS_{n.upper()}": str(v) for n, v in (settings | variables).items()
        }

    def start(self, *arguments, **variables):
        process = subprocess.Popen(
            [self.python or sys.executable, "-m", "devstats", *arguments],
            env=self.environment(**variables),
            cwd=self.home.path,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self._cleanup.enter_context(process)
        self._cleanup.callback(process.kill)
        return process

    def cli(self, *arguments, exits=0, **variables):
        began = time.monotonic()
        result = finish(self.start(*arguments, **variables), exits)
        result.seconds = time.monotonic() - began
        return result

    def findings(self, **variables):
        """Those of `status` that need attention, by kind."""
        process = self.start("status", "--json", **variables)
        found = json.loads(process.communicate(timeout=60)[0])["findings"]
        needing = {finding["kind"]: finding for finding in found if finding["needs_attention"]}
        assert process.returncode == bool(needing)
        return needing

    def follow(self, advice, **options):
        """Runs the first command that a piece of advice names."""
        return self.cli(*re.search(r"`devstats ([^`]+)`", advice)[1].split(), **options)

    def mapping_file(self, text):
        file = self.home.path / f"{uuid.uuid4().hex}.toml"
        file.write_text(text)
        return str(file)

    def json(self, *arguments, **options):
        return json.loads(self.cli(*arguments, "--json", **options).stdout)


def finish(process, exits, seconds=90):
    stdout, stderr = process.communicate(timeout=seconds)
    assert process.returncode == exits, stdout + stderr
    assert "Traceback" not in stderr
    assert "s3cret" not in stdout + stderr
    return subprocess.CompletedProcess(process.args, exits, stdout, stderr)
