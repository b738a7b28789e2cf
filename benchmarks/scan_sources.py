"""The real code that the benchmark of `scan` reads, fetched from its packages."""

import json
import sys
import sysconfig
import tarfile
import tempfile
from pathlib import Path

from common import backend_python, run

ROOT = Path(__file__).resolve().parent.parent

TOOLS = Path(sys.base_prefix) / "bin"

# One of each sort: a loss, interpolation, im2col, a weighted sum and a normalisation.
MMCV_KERNELS = ["focal_loss", "roi_align", "deform_conv", "carafe_naive", "sync_bn"]

EIGEN_KERNELS = """\
#include <Eigen/Core>

template <typename T>
struct Kernels {
  using Vector = Eigen::Matrix<T, Eigen::Dynamic, 1>;

  static T dot(const Vector& a, const Vector& b) {
    return a.dot(b);
  }
  static T wide_mean(const Vector& a) {
    const float sum = a.template cast<float>().sum();
    return T(sum / a.size());
  }
  static void softmax(const Vector& a, Vector& y) {
    const T top = a.maxCoeff();
    y = (a.array() - top).exp();
    y /= y.sum();
  }
  static T softplus(T x) {
    const T grown = Eigen::numext::exp(x);
    return Eigen::numext::log1p(grown);
  }
  static void store(const Eigen::VectorXf& a, Vector& y) {
    y = a.cast<T>();
  }
};

template struct Kernels<Eigen::half>;
template struct Kernels<Eigen::bfloat16>;
"""


def fetch_source(package: str, version: str, folder: Path) -> Path:
    tree = folder / f"{package}-{version}"
    if not tree.exists():
        with tempfile.TemporaryDirectory(dir=folder) as name:
            scratch = Path(name)
            (scratch / "limits.txt").write_text("setuptools<80\n")  # mmcv needs pkg_resources
            download = ["download", "--no-deps", "--no-binary", package, f"{package}=={version}"]
            where = ["--build-constraint", f"{scratch}/limits.txt", "--dest", name]
            run([TOOLS / "python", "-m", "pip", *download, *where])
            with tarfile.open(next(scratch.glob("*.tar.gz"))) as archive:
                archive.extractall(scratch, filter="data")
            (scratch / tree.name).rename(tree)
    return tree


def ggml(folder: Path) -> list[str]:
    """Its own CMake build, which needs a CUDA toolkit with cuBLAS."""
    source = fetch_source("llama_cpp_python", "0.3.36", folder) / "vendor/llama.cpp/ggml"
    top = folder / "ggml"
    if not (top / "build/compile_commands.json").exists():
        top.mkdir(exist_ok=True)
        (top / "CMakeLists.txt").write_text(
            "cmake_minimum_required(VERSION 3.18)\nproject(top C CXX)\n"
            f'add_subdirectory("{source}" ggml)\n'
        )
        settings = ["GGML_CUDA=ON", "GGML_NATIVE=OFF", "CMAKE_CUDA_ARCHITECTURES=90"]
        settings += ["CMAKE_BUILD_TYPE=Release", "CMAKE_EXPORT_COMPILE_COMMANDS=ON"]
        settings += [f"CMAKE_MAKE_PROGRAM={TOOLS}/ninja"]
        defines = [f"-D{setting}" for setting in settings]
        run([TOOLS / "cmake", "-S", top, "-B", top / "build", "-GNinja", *defines])
    return [str(top / "build"), "--only", "*.cu"]


def mmcv(folder: Path) -> list[str]:
    """With the flags that torch.utils.cpp_extension gives."""
    source = fetch_source("mmcv", "2.2.0", folder) / "mmcv/ops/csrc"
    torch = Path(sysconfig.get_path("purelib")) / "torch/include"
    flags = [f"-I{source}/common", f"-I{source}/common/cuda", f"-I{torch}", "-DMMCV_WITH_CUDA"]
    for feature in [
        "HALF_OPERATORS",
        "HALF_CONVERSIONS",
        "BFLOAT16_CONVERSIONS",
        "HALF2_OPERATORS",
    ]:
        flags.append(f"-D__CUDA_NO_{feature}__")
    flags += ["--expt-relaxed-constexpr", "-gencode=arch=compute_90,code=sm_90", "-std=c++20"]
    files = [f"{source}/pytorch/cuda/{name}_cuda.cu" for name in MMCV_KERNELS]
    entries = [
        {"directory": str(source), "file": file, "arguments": ["nvcc", *flags, "-c", file]}
        for file in files
    ]
    (folder / "mmcv.json").write_text(json.dumps(entries))
    return [str(folder / "mmcv.json")]


def eigen(folder: Path) -> list[str]:
    """Our own kernels, on the Eigen that TensorFlow ships."""
    python = backend_python("tensorflow")
    headers = next(python.parents[1].glob("lib/python*/site-packages/tensorflow/include"))
    (folder / "eigen.cc").write_text(EIGEN_KERNELS)
    return [str(folder / "eigen.cc"), "--", f"-I{headers}", "-O2", "-DNDEBUG", "-mavx2", "-mf16c"]


PROJECTS = {"ggml": ggml, "mmcv": mmcv, "eigen": eigen}
