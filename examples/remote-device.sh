#!/usr/bin/env bash
# A `command:` backend that runs and times a model on another machine, with ONNX Runtime's Python
# package there. DEVICE is a command that runs a shell line on it:
#   DEVICE="ssh user@board" ulpine bench MODEL -b command:exe=examples/remote-device.sh --verify
# ulpine calls it as: remote-device.sh MODEL INPUT_DIR OUTPUT_DIR
set -euo pipefail
model=$1 inputs=$2 outputs=$3
read -ra device <<<"${DEVICE:?set it to a command such as: ssh user@board}"

# ulpine removes the folder of inputs afterwards.
cp "$model" "$inputs/model.onnx"
cat >"$inputs/run.py" <<'PYTHON'
import sys, time
import numpy as np
import onnxruntime

session = onnxruntime.InferenceSession("model.onnx")
feed = {port.name: np.load(f"input_{i}.npy") for i, port in enumerate(session.get_inputs())}
outputs = session.run(None, feed)
for _ in range(int(sys.argv[1])):
    start = time.perf_counter()
    outputs = session.run(None, feed)
    seconds = time.perf_counter() - start
    with open("out/seconds.txt", "a") as file:
        print(seconds, file=file)
for i, output in enumerate(outputs):
    np.save(f"out/output_{i}.npy", output)
PYTHON

# Files travel as tar archives, over the one connection.
# shellcheck disable=SC2016  # the device expands these
there='cd "$(mktemp -d)" && trap "rm -rf \"\$PWD\"" EXIT && tar xf - && mkdir out'
there+=" && python3 run.py $ULPINE_TIMED_RUNS >&2 && tar cf - -C out ."
tar cf - -C "$inputs" . | "${device[@]}" "$there" | tar xf - -C "$outputs"
