"""An idempotent Kafka to ClickHouse loader for chessboard's dimensions and prices."""

__version__ = "0.2.0"
