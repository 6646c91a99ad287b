"""Topics, fresh tables, and one measured and checked load."""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass, replace
from functools import cache, cached_property

import httpx
import psutil

from devstats.clickhouse import ledger
from devstats.contracts.streams import BUILT_IN, DIMENSIONS, PRICES
from devstats.kafka.publisher import publish
from devstats.migrate import migrate
from devstats.sandbox import lifecycle, processes
from devstats.sandbox.home import Home
from devstats.sandbox.traffic import Traffic
from devstats.settings import Settings

HOME = Home.from_environment()
DEVSTATS = [sys.executable, "-m", "devstats"]


@dataclass
class Sample:
    seconds: float
    cpu: float
    server_cpu: float
    front_cpu: float
    megabytes: float
    output: str = ""


@cache
def _server_processes():
    return processes.find(HOME, "kafka") + processes.find(HOME, "clickhouse")


def front_cpu_seconds():
    ping = httpx.get(f"http://127.0.0.1:{HOME.addresses.ports['clickhouse']}/ping", trust_env=False)
    return float(ping.headers["X-Front-Seconds"])


def server_cpu_seconds():
    """The broker's and the engine's, with the front's."""
    return sum(sum(process.cpu_times()[:2]) for process in _server_processes())


def measure(command, environment, expect=0):
    """A whole process: wall time, CPU, the servers' CPU meanwhile, and its peak memory."""
    server_cpu, front_cpu, peak = server_cpu_seconds(), front_cpu_seconds(), [0]
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        began = time.perf_counter()
        process = subprocess.Popen(command, env=environment, stdout=out, stderr=err)
        threading.Thread(target=_watch_memory, args=(process.pid, peak), daemon=True).start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        out.seek(0), err.seek(0)
        if os.waitstatus_to_exitcode(status) != expect:
            raise SystemExit(f"{command} failed:\n{out.read()[-2000:]}{err.read()[-2000:]}")
        cpu = usage.ru_utime + usage.ru_stime
        servers = server_cpu_seconds() - server_cpu, front_cpu_seconds() - front_cpu
        return Sample(seconds, cpu, *servers, peak[0] / 1e6, out.read())


def _watch_memory(pid, peak):
    # Sampled, because the kernel's own peak for a child includes what its parent had at the fork.
    try:
        process = psutil.Process(pid)
        while True:
            time.sleep(0.02)
            peak[0] = max(peak[0], process.memory_info().rss)
    except psutil.Error:
        return


def count_records(servers, stream):
    topic = servers.kafka.topic(servers.settings.topics(stream)[0])
    return sum(bounds.end for bounds in servers.kafka.bounds(topic).values())


class Rig:
    """One workload's topic. Every load gets the same, newly made table."""

    def __init__(self, workload):
        self.workload = workload
        self.names = {"database": "bench", "topic_prefix": workload.name, "group_prefix": "bench"}
        self.servers = lifecycle.prepare(HOME, Settings(**self.names))
        if not self.count_records(workload.stream.name):
            publish(self.servers.kafka, workload.messages(self.servers.settings))
        self.records = self.count_records(workload.stream.name)

    @property
    def variables(self):
        return {f"DEVSTATS_{name.upper()}": value for name, value in self.names.items()}

    @property
    def environment(self):
        return (
            os.environ
            | self.variables
            | {
                "DEVSTATS_KAFKA_BOOTSTRAP_SERVERS": HOME.addresses.kafka,
                "DEVSTATS_CLICKHOUSE_URL": HOME.addresses.clickhouse,
                "AIRFLOW_HOME": str(HOME.path / "operator"),
            }
        )

    def answer(self, statement):
        database = self.servers.clickhouse
        return database.call(lambda client: client.raw_query(database.qualify(statement))).decode()

    def sql(self, statement):
        return self.answer(statement).split()

    def publish_dimensions(self):
        """Those that the workload itself left empty."""
        traffic = Traffic(self.workload.catalogue, self.servers.settings)
        for stream in DIMENSIONS:
            if not self.count_records(stream.name):
                publish(self.servers.kafka, traffic.snapshots(stream, 1))

    def clear(self):
        self.sql("DROP DATABASE $db SYNC")
        migrate(self.servers, mapping=self.workload.mapping)
        for name in ledger.GATING:
            opened = ledger.Entry("rig", "rig", name, "confirmed", from_log_start=True)
            ledger.record(self.servers.clickhouse, opened)
        os.sync()

    def command(self, *arguments, expect=0, **variables):
        return measure([*DEVSTATS, *arguments], self.environment | variables, expect)

    def load(self, loader):
        self.clear()
        large = {"DEVSTATS_BATCH_SIZE": "65536"} if loader == "command_line_large" else {}
        if not loader.startswith("command_line"):
            command = [sys.executable, "-m", "benchmarks.loaders", loader, self.workload.name]
            whole = measure(command, self.environment)
            sample = replace(whole, **json.loads(whole.output.splitlines()[-1]))
        elif self.workload.stream is PRICES:
            sample = self.command("consume", "prices", "--until-caught-up", **large)
        else:
            sample = self.command("backfill", self.workload.stream.name, **large)
        self.check(loader)
        return sample

    def check(self, loader):
        stream = self.workload.stream
        price = "NewPrice" if stream is PRICES else "Price"
        found = self.sql(
            f"""SELECT count(), sum({stream.kind.version_column}), toDecimalString(sum({price}), 2)
                FROM $db.{stream.table} FINAL"""
        )
        if found != self._expected:
            raise SystemExit(f"{loader} left {found} in the table, not {self._expected}")

    @cached_property
    def _expected(self):
        return self.workload.expected()

    def count_records(self, stream):
        return count_records(self.servers, BUILT_IN.named(stream))
