# What scripts/lint needs beyond environment.yml.
channels: [conda-forge, nodefaults]
dependencies:
  - clang-tools=22.1.0
  - clang=22.1.0  # for its builtin headers
