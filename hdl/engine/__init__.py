"""The memory-to-memory engine."""
