"""One stream, bound to its topics and a table: read, decode, store, commit, or compare."""
