"""The tracer of StableHLO modules, and of JAX functions through those."""
