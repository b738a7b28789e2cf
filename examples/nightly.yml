# A nightly job for a compiler's repository, as a GitHub workflow. See docs/guides/nightly.md.
name: numerics
on:
  schedule:
    - cron: "0 2 * * *"
  workflow_dispatch:
jobs:
  numerics:
    runs-on: ubuntu-latest
    env:
      NEW: ort:python=new/bin/python
      OLD: ort:python=old/bin/python
      SECONDS_TO_FUZZ: 1800
    steps:
      - uses: actions/checkout@v4
      # Your own script: it installs ulpine, tonight's build in new/ and the last release in old/.
      - run: ci/install-builds
      - run: >
          mkdir -p out
      - run: >
          ulpine check models -b "$NEW" --baseline "$OLD" --known known.txt
          --junit out/check.xml -o out/failures
      - if: ${{ !cancelled() }}
        run: >
          ulpine fuzz -b "$NEW" --baseline "$OLD" --known known.txt
          --seed "$GITHUB_RUN_ID" --time "$SECONDS_TO_FUZZ"
          --junit out/fuzz.xml --html out/fuzz.html -o out/campaign
      - if: ${{ !cancelled() }}
        run: >
          ulpine bench models -b "$NEW" --baseline "$OLD" --verify --random-inputs --keep-going
          --max-slowdown 10% --max-memory-growth 20% --max-error-growth 100%
          --commit "$GITHUB_SHA" --junit out/bench.xml -o out/bench
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: numerics
          path: out
