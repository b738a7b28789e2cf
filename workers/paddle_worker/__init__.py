"""PaddlePaddle: the modules that show it is installed, and what pip installs."""

NEEDS = ["paddle"]
EXTRA = ["paddlepaddle>=3.3.1", "ml-dtypes", "cloudpickle"]
