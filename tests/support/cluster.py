"""The tests' own Kafka and ClickHouse. The broker has a second listener with SASL and TLS."""

import json
import os
import signal
from contextlib import contextmanager

import port_for
import trustme
from cryptography.hazmat.primitives import serialization as pem

from devstats.sandbox import lifecycle, processes
from devstats.sandbox import ports as ports_of_a_sandbox
from devstats.sandbox.home import Addresses, Home

SASL_PASSWORD = "s3cret-sasl-pa55"


@contextmanager
def running_servers(folder, broker_properties=()):
    home = Home(folder)
    ports = {}
    for name in [*ports_of_a_sandbox.USUAL, "secure"]:
        ports[name] = port_for.select_random(exclude_ports=ports.values())
    home.addresses_file.write_text(Addresses(ports=ports, password="s3cret-ch").model_dump_json())
    _write_certificates(folder)
    try:
        start(home, broker_properties)
        yield home
    finally:
        lifecycle.stop(home)


def start(home, broker_properties=()):
    lifecycle.start_servers(home, _properties(home) | dict(broker_properties))


def send(home, server, number):
    for process in processes.find(home, server):
        os.kill(process.pid, number)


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


def kill(home, server):
    victims = processes.find(home, server)
    send(home, server, signal.SIGKILL)
    for process in victims:
        process.wait(10)


def segment(site, partition, stream="PropertyObject"):
    [file] = (site.home.path / "kafka" / f"{site.topic(stream)}-{partition}").glob("*.log")
    return file


def cut_back(site, partition, sizes):
    """As after an unclean leader election: each stream's partition keeps only so many bytes."""
    kill(site.home, "kafka")
    for stream, size in sizes.items():
        os.truncate(segment(site, partition, stream), size)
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


def _properties(home):
    ports = home.addresses.ports
    listeners = {"PLAINTEXT": "kafka", "CONTROLLER": "controller", "SASL_SSL": "secure"}
    login = "org.apache.kafka.common.security.plain.PlainLoginModule"
    return {
        "listeners": ",".join(f"{kind}://127.0.0.1:{ports[n]}" for kind, n in listeners.items()),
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
        "log.cleaner.backoff.ms": "200",
        "message.max.bytes": str(12 * 2**20),
        # A killed broker may register again this soon.
        "broker.session.timeout.ms": "4000",
        "broker.heartbeat.interval.ms": "500",
    }
