"""The Airflow front: connections, tasks, alerts, metrics and the page."""
