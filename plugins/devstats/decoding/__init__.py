"""From the bytes of records to rows, by a stream's declaration. No I/O."""
