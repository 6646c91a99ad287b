"""A read-only page inside Airflow."""
