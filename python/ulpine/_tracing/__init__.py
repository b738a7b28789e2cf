"""What the tracers of all frameworks share."""
