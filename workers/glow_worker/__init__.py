"""Glow: the modules that its worker needs, and what pip installs. Glow is the user's build."""

NEEDS = ["onnx"]
EXTRA = ["onnx>=1.22.0"]
