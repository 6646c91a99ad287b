"""The DAG files, which the wheel carries as `devstats.dags`."""
