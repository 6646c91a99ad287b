"""The mapping, field types and streams, and offset arithmetic. No I/O."""
