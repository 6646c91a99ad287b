"""devstats beside its peers, on the sandbox's servers. `make bench` runs it."""
