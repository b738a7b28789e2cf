"""The tracer of Paddle programs."""
