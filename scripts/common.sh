# Sourced by the scripts beside it: where the tools live, and how to make and use them.
# shellcheck shell=bash

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/ulpine

die() {
  echo "error: $*" >&2
  exit 2
}

content_key() { cat "$@" | sha256sum | cut -c1-12; }

# make_once DIR COMMAND...: runs COMMAND to fill DIR, unless an earlier run finished doing so.
make_once() {
  local dir=$1
  shift
  [ -e "$dir/.complete" ] && return
  mkdir -p "$(dirname "$dir")"
  (
    flock 9
    [ -e "$dir/.complete" ] && exit
    echo "ulpine: setting up $dir" >&2
    rm -rf "$dir"
    "$@" >&2 && touch "$dir/.complete"
  ) 9>"$dir.lock" || die "could not set up $dir"
}

create_conda_env() {
  local dir=$1 file=$2
  if command -v micromamba >/dev/null; then
    micromamba create --yes --quiet --prefix "$dir" --file "$file"
  elif command -v mamba >/dev/null; then
    mamba env create --yes --quiet --prefix "$dir" --file "$file"
  elif command -v conda >/dev/null; then
    conda env create --quiet --prefix "$dir" --file "$file"
  else
    die "ulpine gets its compiler and libraries from conda-forge: install micromamba, mamba or conda"
  fi
}

# configure_scan LLVM SOURCE BUILD: configures the passes of scan/ against that environment.
configure_scan() {
  PATH=$1/bin:$PATH CXXFLAGS='' LDFLAGS='' cmake -S "$2" -B "$3" -G Ninja --log-level=WARNING \
    -DCMAKE_PREFIX_PATH="$1" -DCMAKE_CXX_COMPILER="$1/bin/c++" >/dev/null
}

use_toolchain() {
  toolchain=$cache/toolchain-$(content_key "$root/environment.yml")
  make_once "$toolchain" create_conda_env "$toolchain" "$root/environment.yml"
  export ULPINE_TOOLCHAIN=$toolchain
  export CCACHE_DIR=$cache/ccache CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1
  export CCACHE_SLOPPINESS=pch_defines,time_macros CCACHE_PCH_EXTSUM=1
}

create_venv() {
  "$toolchain/bin/uv" venv --quiet --python "$toolchain/bin/python" "$1" &&
    "$toolchain/bin/uv" pip install --quiet --python "$1/bin/python" --requirement "$2"
}

# use_venv NAME REQUIREMENTS: sets $venv to a virtual environment that holds those packages.
use_venv() {
  venv=$cache/$1-$(content_key "$root/environment.yml" "$2")
  make_once "$venv" create_venv "$venv" "$2"
}

# build PRESET [TARGET...]: brings the preset's build folder up to date, on stderr only.
build() {
  local preset=$1 dir=$root/build
  shift
  [ "$preset" = release ] || dir=$root/build/$preset
  mkdir -p "$dir"
  (
    flock 9
    cd "$root" || exit
    PATH=$toolchain/bin:$PATH
    if [ "$(cat "$dir/.toolchain" 2>/dev/null)" != "$toolchain $root" ]; then
      cmake --preset "$preset" --fresh --log-level=WARNING >&2 || exit
      echo "$toolchain $root" >"$dir/.toolchain"
    fi
    local quiet=--quiet
    [ -t 2 ] && [ ! -e "$dir/bin/ulpine" ] && quiet=
    ninja -C "$dir" -j "$(nproc)" $quiet "$@" >&2
  ) 9>"$dir/.lock" || die "the build failed"
}
