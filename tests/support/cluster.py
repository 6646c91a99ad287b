"""The tests' own Kafka and ClickHouse. Each broker has a second listener with SASL and TLS."""

import json
import os
import signal
from contextlib import contextmanager

import port_for
import trustme
from confluent_kafka.admin import AdminClient
from cryptography.hazmat.primitives import serialization as pem

from devstats.sandbox import broker, lifecycle, processes
from devstats.sandbox.home import HOST, Addresses, Home
from tests.support import releases
from tests.support.waiting import until

SASL_PASSWORD = "s3cret-sasl-pa55"
LISTENERS = {"PLAINTEXT": "kafka", "CONTROLLER": "controller", "SASL_SSL": "secure"}
# These brokers carry little, so Java's optimising compiler would cost more than it saves.
os.environ["JAVA_TOOL_OPTIONS"] = "-XX:TieredStopAtLevel=1"


@contextmanager
def running_servers(folder, broker_properties=(), brokers=1):
    """Of several brokers each is a controller too, and holds a copy of every partition."""
    home = Home(folder)
    names = [_of_node(name, node) for name in LISTENERS.values() for node in range(1, brokers + 1)]
    ports = {}
    for name in [*names, "clickhouse", "airflow"]:
        ports[name] = port_for.select_random(exclude_ports=ports.values())
    home.addresses_file.write_text(Addresses(ports=ports, password="s3cret-ch").model_dump_json())
    _write_certificates(folder)
    try:
        start(home, broker_properties)
        yield home
    finally:
        lifecycle.stop(home)


def start(home, broker_properties=()):
    """Starts what is not running."""
    engine, kafka = releases.chosen["clickhouse"], releases.chosen["kafka"]
    if engine and not processes.find(home, "clickhouse"):
        processes.spawn(home, "clickhouse", [*releases.front_command(engine), str(home.path)])
    for node, name in enumerate(brokers(home), 1):
        if not processes.find(home, name):
            properties = _properties(home, node) | dict(broker_properties)
            broker.start(home, properties, name, kafka and releases.kafka_class_path(kafka))
    lifecycle.start_servers(home)
    if len(brokers(home)) > 1:
        admin = AdminClient({"bootstrap.servers": bootstrap(home), "log_level": 0})
        until(lambda: _is_in_sync(admin.list_topics(timeout=60), len(brokers(home))), 120, 0.3)


def brokers(home):
    """Their process names. The name `kafka` stands for them all."""
    count = sum(name.startswith("kafka") for name in home.addresses.ports)
    return [f"kafka-{node}" for node in range(1, count + 1)]


def bootstrap(home):
    ports = home.addresses.ports
    return ",".join(f"{HOST}:{ports[name]}" for name in ports if name.startswith("kafka"))


@contextmanager
def frozen(home, server):
    victims = processes.find(home, server)
    for process in victims:
        process.suspend()
    try:
        yield
    finally:
        for process in victims:
            process.resume()


def kill(home, server, number=signal.SIGKILL):
    victims = processes.find(home, server)
    for process in victims:
        process.send_signal(number)
    for process in victims:
        process.wait(60)


def segment(site, partition, stream="PropertyObject"):
    [file] = (site.home.path / "kafka-1" / f"{site.topic(stream)}-{partition}").glob("*.log")
    return file


def cut_back(site, partition, sizes):
    """As after an unclean leader election: each stream's partition keeps only so many bytes."""
    kill(site.home, "kafka")
    for stream, size in sizes.items():
        os.truncate(segment(site, partition, stream), size)
    start(site.home)
    if releases.chosen["kafka"]:
        # A single Kafka 3 broker keeps its leader epoch after a crash. An orderly stop raises it.
        kill(site.home, "kafka", signal.SIGTERM)
        start(site.home)
    site.producer.close()
    site.producer = site.new_producer()


def secure_config(home, **changes):
    properties = {
        "bootstrap.servers": f"127.0.0.1:{home.addresses.ports['secure']}",
        "security.protocol": "SASL_SSL",
        "sasl.mechanism": "PLAIN",
        "sasl.username": "loader",
        "sasl.password": SASL_PASSWORD,
        "ssl.ca.location": str(home.path / "ca.pem"),
    }
    return json.dumps(properties | changes)


def _write_certificates(folder):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    issued = authority.issue_cert("127.0.0.1")
    # Java reads only PKCS #8.
    key = pem.load_pem_private_key(issued.private_key_pem.bytes(), None).private_bytes(
        pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption()
    )
    (folder / "key.pem").write_bytes(key + issued.cert_chain_pems[0].bytes())


def _is_in_sync(metadata, count):
    partitions = [p for topic in metadata.topics.values() for p in topic.partitions.values()]
    return len(metadata.brokers) == count and all(len(p.isrs) == count for p in partitions)


def _of_node(port_name, node):
    """The first node's ports have the sandbox's names."""
    return port_name if node == 1 else f"{port_name}-{node}"


def _properties(home, node):
    def address(port_name, node):
        return f"{HOST}:{home.addresses.ports[_of_node(port_name, node)]}"

    copies = len(brokers(home))
    voters = [f"{voter}@{address('controller', voter)}" for voter in range(1, copies + 1)]
    login = "org.apache.kafka.common.security.plain.PlainLoginModule"
    return {
        "node.id": node,
        "controller.quorum.voters": ",".join(voters),
        "default.replication.factor": copies,
        "offsets.topic.replication.factor": copies,
        "transaction.state.log.replication.factor": copies,
        "min.insync.replicas": copies // 2 + 1,
        "listeners": ",".join(f"{kind}://{address(n, node)}" for kind, n in LISTENERS.items()),
        "listener.security.protocol.map": (
            "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL"
        ),
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": (
            f'{login} required user_loader="{SASL_PASSWORD}";'
        ),
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": "key.pem",
        "group.min.session.timeout.ms": "500",
        "metadata.max.idle.interval.ms": "0",
        "log.cleaner.backoff.ms": "200",
        "message.max.bytes": str(12 * 2**20),
        # A killed broker may register again this soon.
        "broker.session.timeout.ms": "4000",
        "broker.heartbeat.interval.ms": "500",
    }
