"""The tracer of TVMScript: low-level programs of TVM, with their schedules and passes."""
