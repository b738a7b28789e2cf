"""XLA, through JAX: the modules that show it is installed, and what pip installs."""

NEEDS = ["jax", "jaxlib"]
EXTRA = ["jax>=0.12.1", "ml-dtypes", "cloudpickle"]
