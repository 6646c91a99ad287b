"""What is on the wire, and offset arithmetic. No I/O."""
