"""TensorFlow: the modules that show it is installed, and what pip installs."""

NEEDS = ["tensorflow"]
EXTRA = ["tensorflow-cpu>=2.22.0", "ml-dtypes"]
