#!/usr/bin/env bash
# A `command:` backend made of IREE's command-line tools, which must be on PATH:
#   ulpine check MODEL -b command:exe=examples/iree-command.sh
# ulpine calls it as: iree-command.sh MODEL INPUT_DIR OUTPUT_DIR
set -euo pipefail
model=$1 inputs=$2 outputs=$3

# ulpine removes $TMPDIR afterwards.
iree-import-onnx "$model" -o "$TMPDIR/model.mlir"

if ! iree-compile "$TMPDIR/model.mlir" -o "$TMPDIR/model.vmfb" \
  --iree-hal-target-device=local --iree-hal-local-target-device-backends=llvm-cpu \
  --iree-llvmcpu-target-cpu=host --iree-input-demote-f64-to-f32=false 2>"$TMPDIR/log"; then
  cat "$TMPDIR/log" >&2
  # 77 tells ulpine "I lack this operator", which is not a finding.
  grep -q "failed to legalize operation 'torch.operator'" "$TMPDIR/log" && exit 77
  exit 1
fi

arguments=()
for ((i = 0; ; i++)); do
  [ -e "$inputs/input_$i.npy" ] || break
  arguments+=("--input=@$inputs/input_$i.npy")
done
# The entry point's signature has one tensor type after its arrow for each output.
count=$(grep -m1 'func.func' "$TMPDIR/model.mlir" | sed 's/.*-> //' | grep -o torch.vtensor | wc -l)
for ((i = 0; i < count; i++)); do arguments+=("--output=@$outputs/output_$i.npy"); done

exec iree-run-module --module="$TMPDIR/model.vmfb" --device=local-sync "${arguments[@]}"
