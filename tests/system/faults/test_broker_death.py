"""Three brokers, of which one dies under a live consumer."""

from tests.support import cluster
from tests.support.samples import price
from tests.support.site import Site
from tests.support.waiting import until


def test_a_price_is_not_late_when_its_leader_is_killed(tmp_path):
    with cluster.running_servers(tmp_path, brokers=3) as home, Site(home) as site:
        site.open_gate()
        site.start("consume", "prices")
        site.publish([price(1), price(2)], "prices")
        until(lambda: len(site.rows("prices")) == 2, 60)

        topic = site.admin.list_topics(timeout=10).topics[site.topic("prices")]
        cluster.kill(home, f"kafka-{topic.partitions[0].leader}")
        site.publish([price(3), price(4)], "prices")
        until(lambda: len(site.rows("prices")) == 4, 30)
        # A row is stored before its commit, so only a second round shows that the consumer goes on.
        site.publish([price(5), price(6)], "prices")
        until(lambda: len(site.rows("prices")) == 6, 30)
        site.wait_until_caught_up("prices")
