"""Records a second: against the peers, over other shapes, and through the DAG."""

import time
from collections import defaultdict
from pathlib import Path
from statistics import median

from benchmarks import report
from benchmarks.report import spread
from benchmarks.rig import HOME, Rig
from benchmarks.workloads import WORKLOADS, Workload
from devstats.sandbox import lifecycle, processes, rest

ROUNDS = 3
LOADERS = {
    "command_line": "devstats",
    "table_engine": "Kafka table engine",
    "command_line_large": "devstats, large inserts",
    "table_engine_large": "Kafka table engine, large inserts",
    "library": "devstats, as a library",
    "operator": "Airflow operator (baseline)",
    "ceiling": "The server's ceiling",
}
# These are for orientation, and the baseline is slow, so they run in the first round only.
RUN_ONCE = ("command_line_large", "table_engine_large", "library", "operator", "ceiling")
HEADLINE_WORKLOADS = ("catalogue", "history", "prices")
# Each shape, and the plain form that it is compared with.
SHAPES = {
    "plain": "plain",
    "masstransit": "plain",
    "prefixed_snake_case": "plain",
    "debezium_string": "plain",
    "escaped_cyrillic": "plain",
    "typed_ids": "plain",
    "nested_mapping": "plain",
    "one_percent_bad": "plain",
    "five_kilobytes": "plain",
    "plain_prices": "plain_prices",
    "prices_without_ids": "plain_prices",
}


def alternate(rig, loaders):
    samples = defaultdict(list)
    for number in range(ROUNDS):
        for loader in loaders[:: -1 if number % 2 else 1]:
            if number == 0 or loader not in RUN_ONCE:
                samples[loader].append(rig.load(loader))
    return samples


def rates(rig, samples):
    return [rig.records / sample.seconds / 1000 for sample in samples]


def compare(name, loaders):
    rig = Rig(WORKLOADS[name])
    samples = alternate(rig, loaders)
    medians = {loader: median(rates(rig, samples[loader])) for loader in loaders}
    rows = [
        [
            LOADERS[loader],
            spread(rates(rig, taken), 0 if rig.records > 10_000 else 1),
            f"{medians[loader] / medians['table_engine']:.2f}",
            *(
                f"{median(getattr(s, cpu) for s in taken):.1f}"
                for cpu in ("cpu", "server_cpu", "front_cpu")
            ),
            f"{max(sample.megabytes for sample in taken):.0f}",
        ]
        for loader, taken in samples.items()
    ]
    columns = [
        "Loader",
        "Thousand/s",
        "× engine",
        "CPU s",
        "Servers' CPU s",
        "Of it, front",
        "Peak MB",
    ]
    report.table(f"{name}: {rig.records:,} records", columns, rows)
    return medians


def peers(loaders=tuple(LOADERS)):
    found = {name: compare(name, loaders) for name in HEADLINE_WORKLOADS}
    by_loader = {LOADERS[key]: {name: found[name][key] for name in found} for key in loaders}
    report.chart(Path("docs/performance.svg"), by_loader)


def quick():
    """The three headline ratios alone."""
    peers(["command_line", "table_engine"])


def tiny():
    compare("tiny", ["library", "table_engine", "operator"])


def shapes():
    rigs, taken = {name: Rig(WORKLOADS[name]) for name in SHAPES}, defaultdict(list)
    for _ in range(ROUNDS):
        for name, rig in rigs.items():
            taken[name].append(rig.load("library"))
    speed = {name: rates(rigs[name], taken[name]) for name in SHAPES}
    rows = [
        [
            name,
            spread(speed[name]),
            f"{median(speed[name]) / median(speed[plain]):.0%}",
            f"{max(sample.megabytes for sample in taken[name]):.0f}",
        ]
        for name, plain in SHAPES.items()
    ]
    report.table("Shapes", ["Shape", "Thousand/s", "Of plain", "Peak MB"], rows)


def _six_small_topics():
    rig = Rig(Workload("six_small", 1000))
    rig.publish_dimensions()
    return rig


def start_up():
    rig, backfills = _six_small_topics(), []
    for _ in range(5):
        rig.clear()
        backfills.append(rig.command("backfill").seconds)
        rig.check("command_line")
    rows = [
        ["`devstats backfill`, six small topics", spread(backfills, 2)],
        ["`devstats --help`", spread([rig.command("--help").seconds for _ in range(5)], 2)],
    ]
    report.table("Start to exit", ["Command", "Seconds"], rows)


def dag():
    cases = [
        (_six_small_topics(), {"prices": False}, ["backfill"]),
        (
            Rig(WORKLOADS["catalogue"]),
            {"dimensions": ["PropertyObject"]},
            ["backfill", "PropertyObject"],
        ),
        (
            Rig(WORKLOADS["prices"]),
            {"dimensions": ["Developer"], "prices": True},
            ["consume", "prices", "--until-caught-up"],
        ),
    ]
    rows = [_dag_against_command(*case) for case in cases]
    report.table("The DAG, trigger to success", ["Work", "DAG s", "Command line s", "More s"], rows)


def _dag_against_command(rig, conf, arguments):
    lifecycle.start_airflow(HOME, rig.variables | {"DEVSTATS_WATCHDOG_SECONDS": "86400"})
    api, by_dag, by_command = rest.AirflowApi(HOME.addresses), [], []
    time.sleep(8)  # The other DAG files are still being parsed.
    for _ in range(ROUNDS):
        rig.clear()
        began = time.perf_counter()
        api.wait(api.trigger("dimension_backfill", conf))
        by_dag.append(time.perf_counter() - began)
        rig.check("the DAG")
        rig.clear()
        by_command.append(rig.command(*arguments).seconds)
        rig.check("command_line")
    processes.stop(HOME, "airflow")
    more = median(by_dag) - median(by_command)
    return [rig.workload.name, spread(by_dag, 1), spread(by_command, 1), f"{more:.1f}"]
