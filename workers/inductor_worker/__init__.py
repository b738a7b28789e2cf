"""PyTorch, through torch.compile: the modules that show it is installed, and what pip installs."""

NEEDS = ["torch"]
EXTRA = ["ulpine[torch]"]
