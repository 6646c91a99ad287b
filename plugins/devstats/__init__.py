"""An idempotent Kafka to ClickHouse loader for chessboard's dimensions and prices."""
