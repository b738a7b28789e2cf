"""IREE: the modules that show it is installed, and what pip installs."""

NEEDS = ["iree"]
EXTRA = ["iree-base-compiler>=3.14.0", "iree-base-runtime>=3.14.0", "onnx>=1.22.0", "ml-dtypes"]
