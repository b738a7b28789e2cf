"""OpenVINO: the modules that show it is installed, and what pip installs."""

NEEDS = ["openvino"]
EXTRA = ["openvino>=2026.5.1", "ml-dtypes"]
