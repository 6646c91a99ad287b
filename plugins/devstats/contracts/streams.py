"""The built-in streams. Those in force are `Servers.mapping().streams`."""

from devstats.contracts.mapping import parse

BUILT_IN = parse()
STREAMS = BUILT_IN.streams
DIMENSIONS = BUILT_IN.dimensions
PRICES = BUILT_IN.prices
