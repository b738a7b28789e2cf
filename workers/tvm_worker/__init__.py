"""Apache TVM: the modules that show it is installed, and what pip installs."""

NEEDS = ["tvm"]
EXTRA = ["apache-tvm>=0.27.0.post1", "onnx>=1.22.0", "ml-dtypes"]
