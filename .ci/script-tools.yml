# What scripts/lint needs for shell and JavaScript.
channels: [conda-forge, nodefaults]
dependencies:
  - shellcheck=0.11
  - oxlint=1.2
