"""Average precision: one engine, run by a protocol."""
