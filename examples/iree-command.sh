#!/usr/bin/env bash
# A `command:` backend made of IREE's command-line tools, which must be on PATH:
#   ulpine check MODEL -b command:exe=examples/iree-command.sh
# ulpine calls it as: iree-command.sh MODEL INPUT_DIR OUTPUT_DIR
set -euo pipefail
model=$1 inputs=$2 outputs=$3

# ulpine removes $TMPDIR afterwards.
iree-import-onnx "$model" -o "$TMPDIR/model.mlir"
signature=$(grep -m1 func.func "$TMPDIR/model.mlir")

# 77 tells ulpine "I lack this", which is not a finding. Here: what .npy files cannot name.
lacked=',(bf16|f[48]E[[:alnum:]]+|[su]i[24])>|!torch\.(list|optional)'
[[ $signature =~ $lacked ]] && exit 77

if ! iree-compile "$TMPDIR/model.mlir" -o "$TMPDIR/model.vmfb" \
  --iree-hal-target-device=local --iree-hal-local-target-device-backends=llvm-cpu \
  --iree-llvmcpu-target-cpu=host --iree-input-demote-f64-to-f32=false 2>"$TMPDIR/log"; then
  cat "$TMPDIR/log" >&2
  grep -q "failed to legalize operation 'torch.operator'" "$TMPDIR/log" && exit 77
  exit 1
fi

arguments=()
for ((i = 0; ; i++)); do
  [ -e "$inputs/input_$i.npy" ] || break
  arguments+=("--input=@$inputs/input_$i.npy")
done
mapfile -t results < <(grep -o 'vtensor<[^>]*>' <<<"${signature##*-> }")
for i in "${!results[@]}"; do arguments+=("--output=@$outputs/output_$i.npy"); done

iree-run-module --module="$TMPDIR/model.vmfb" --device=local-sync "${arguments[@]}"

# IREE's integers have no sign, and it saves them all as signed.
for i in "${!results[@]}"; do
  [[ ${results[i]} != *,ui* ]] || LC_ALL=C sed -i "1s/\('descr': '.\)i/\1u/" "$outputs/output_$i.npy"
done
