"""`python -m benchmarks [SECTION...]`. Topics stay in the sandbox's folder for the next run."""

import sys

from benchmarks import live, scale, stages, throughput
from benchmarks.rig import HOME
from devstats.sandbox import lifecycle

SECTIONS = {
    section.__name__: section
    for section in (
        throughput.peers,
        throughput.tiny,
        throughput.shapes,
        throughput.start_up,
        throughput.dag,
        live.live,
        scale.verify,
        scale.ten_million,
        scale.queries,
        stages.stages,
    )
}
EVERYTHING = list(SECTIONS)
SECTIONS["quick"] = throughput.quick

if unknown := set(sys.argv[1:]) - SECTIONS.keys():
    sys.exit(f"Unknown: {', '.join(unknown)}. The sections are {', '.join(SECTIONS)}.")
try:
    lifecycle.start_servers(HOME)
    for name in sys.argv[1:] or EVERYTHING:
        SECTIONS[name]()
finally:
    lifecycle.stop(HOME)
