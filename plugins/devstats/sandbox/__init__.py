"""Local Kafka, ClickHouse and Airflow, and sample traffic for them."""
