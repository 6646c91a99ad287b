"""Read, decode, keep each key's newest, then write and commit, or compare."""
