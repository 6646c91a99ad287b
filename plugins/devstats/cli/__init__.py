"""The command-line front. Commands import the library late, so that `--help` is quick."""
