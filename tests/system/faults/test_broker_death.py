"""Three brokers, of which one dies under a live consumer."""

import port_for
import pytest
from confluent_kafka.admin import NewTopic

from devstats.sandbox import broker, processes
from tests.support import cluster
from tests.support.samples import price
from tests.support.site import Site
from tests.support.waiting import until

FURTHER_NODES = {2: "node-two", 3: "node-three"}
REPLICATED = {"offsets.topic.replication.factor": "3", "group.min.session.timeout.ms": "1000"}


@pytest.fixture
def three_brokers(tmp_path):
    """The first is also the controller."""
    with cluster.running_servers(tmp_path, REPLICATED) as home:
        try:
            for node, name in FURTHER_NODES.items():
                listener = f"PLAINTEXT://127.0.0.1:{port_for.select_random()}"
                own = {"process.roles": "broker", "node.id": str(node), "listeners": listener}
                broker.start(home, REPLICATED | own, name)
            yield home
        finally:
            for name in FURTHER_NODES.values():
                processes.stop(home, name)


def test_a_price_is_not_late_when_its_leader_is_killed(three_brokers):
    with Site(three_brokers) as site:
        until(lambda: len(site.admin.list_topics(timeout=10).brokers) == 3, 60)
        site.delete_topic("prices")
        topic = NewTopic(site.topic("prices"), 2, replica_assignment=[[2, 3, 1], [3, 2, 1]])
        site.admin.create_topics([topic])[topic.topic].result()
        site.open_gate()
        site.start("consume", "prices")
        site.publish([price(1), price(2)], "prices")
        until(lambda: len(site.rows("prices")) == 2, 60)

        cluster.kill(three_brokers, FURTHER_NODES[2])
        site.publish([price(3), price(4)], "prices")
        until(lambda: len(site.rows("prices")) == 4, 30)
        # A row is stored before its commit, so only a second round shows that the consumer goes on.
        site.publish([price(5), price(6)], "prices")
        until(lambda: len(site.rows("prices")) == 6, 30)
        site.wait_until_caught_up("prices")
