"""The passes, on fixtures whose comments say what each line holds."""

import subprocess
from pathlib import Path

import pytest
from support import EXAMPLES, assert_refused

ARCHS = ["sm_70", "sm_90"]
LEVELS = ["-O0", "-O2"]
WARNINGS = [
    "accumulation",
    "overflow",
    "underflow",
    "integer",
    "truncation",
    "round_trip",
    "sensitive",
]
RANKS = [*WARNINGS, "arithmetic", "store", "widening", "harmless"]


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("arch", ARCHS)
def test_each_kind_of_cast_and_nothing_in_clean_kernels(scan, arch, level):
    files = [scan.fixtures / "kinds.cu", scan.fixtures / "clean.cu"]
    report = scan.json(*files, "--", f"-arch={arch}", level)
    assert scan.found(report, hazards=False) == scan.marked("kinds.cu", arch)
    assert {Path(site["file"]).name for site in report["sites"]} == {"kinds.cu"}


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("arch", ARCHS)
def test_the_same_in_ir_that_was_made_elsewhere(scan, tmp_path, arch, level):
    flags = [*scan.device_flags(arch), "-g", level]
    kinds = scan.clang(scan.fixtures / "kinds.cu", tmp_path / "kinds.ll", *flags, "-S")
    clean = scan.clang(scan.fixtures / "clean.cu", tmp_path / "clean.bc", *flags)
    report = scan.json(kinds, clean)
    assert scan.found(report, hazards=False) == scan.marked("kinds.cu", arch)
    assert {Path(site["file"]).name for site in report["sites"]} == {"kinds.cu"}
    assert "truncate(double const*, float*)" in [site["function"] for site in report["sites"]]


def test_a_template_is_one_site_with_a_demangled_name(scan):
    report = scan.json(scan.fixtures / "kinds.cu", "--", "-arch=sm_90", "-O0")
    (site,) = [site for site in report["sites"] if "strided" in site["function"]]
    assert site["function"] == "void strided<1>(float const*, __half*)"
    assert site["through"] == ["__half::operator=(float)"]
    assert site["source"][site["column"] - 1] == "="
    assert site["context"]["lines"][site["line"] - site["context"]["line"]] == site["source"]


@pytest.mark.parametrize("arch", ARCHS)
def test_hazards_are_told_apart_and_ranked(scan, arch):
    report = scan.json(scan.fixtures / "hazards.cu", "--all", "--arch", arch)
    assert scan.found(report) == scan.marked("hazards.cu")
    ranks = [RANKS.index(site["hazard"]) for site in report["sites"]]
    assert ranks == sorted(ranks)


def test_harmless_casts_are_dropped_and_counted(scan):
    report = scan.json(scan.fixtures / "hazards.cu", "--arch", "sm_90")
    kept = [mark for mark in scan.marked("hazards.cu") if not mark[1].endswith("harmless")]
    assert scan.found(report) == kept
    assert report["summary"]["dropped"] == len(scan.marked("hazards.cu")) - len(kept)


def test_a_note_shows_where_the_harm_is_done(scan):
    report = scan.json(scan.fixtures / "hazards.cu", "--arch", "sm_90")
    (site,) = [site for site in report["sites"] if "tile[threadIdx.x] = x[thr" in site["source"]]
    assert "tile[255 - threadIdx.x]" in site["note"]["source"]


def test_host_code(scan):
    report = scan.json(scan.fixtures / "host.cc", "--all", "--", "-mavx2", "-mf16c")
    assert scan.found(report) == scan.marked("host.cc")


@pytest.mark.parametrize("device", [[], ["-xcuda", "-arch=sm_70"], ["-xcuda", "-arch=sm_90"]])
@pytest.mark.parametrize("backend", ["torch", "tensorflow"])
def test_classes_of_pytorch_and_eigen(scan, headers_of, backend, device):
    flags = ["-I", headers_of(backend), "-std=c++20", *device]
    flags += ["-DWITH_EIGEN"] if backend == "tensorflow" else []
    report = scan.json(scan.fixtures / "classes.cc", "--all", "--", *flags)
    assert scan.found(report) == scan.marked("classes.cc")


def test_classes_once_the_optimiser_has_inlined_their_bit_handling(scan, headers_of, tmp_path):
    flags = ["-I", headers_of("torch"), "-std=c++20", "-O2", "-g"]
    report = scan.json(scan.clang(scan.fixtures / "classes.cc", tmp_path / "a.bc", *flags), "--all")
    assert scan.found(report) == scan.marked("classes.cc")


@pytest.mark.parametrize("arch", ["sm_75", "sm_90"])
def test_arithmetic_ranges_and_rounding(scan, arch):
    report = scan.json(scan.fixtures / "narrow.cu", "--arch", arch)
    report["sites"] = [site for site in report["sites"] if site["hazard"] in WARNINGS]
    assert scan.found(report) == scan.marked("narrow.cu")
    messages = " ".join(site["message"] for site in report["sites"])
    # 65504^(1/3), 2^8, and float16's least and largest numbers
    for figure in ["x^3 does above x = 40.3", "above 256", "is below 6e-08", "is above 65504"]:
        assert figure in messages
    assert "hexp(x) does above x = 11.1" in messages and "h2exp2(x) does above x = 16" in messages


def test_casts_of_helpers_and_libraries_are_reported_at_their_callers(scan, tmp_path):
    (tmp_path / "cast.h").write_text(
        "inline float cut(double x) { return x; }\n"
        "inline float work(double x) { return x * x + 1; }\n"
    )
    source = '#include "cast.h"\nfloat a(double x) { return cut(x) + work(x); }\n'
    (tmp_path / "a.cc").write_text(source)

    def places(*flags):
        sites = scan("a.cc", "--json", *flags, cwd=tmp_path).json["sites"]
        return sorted((site["file"], site["line"]) for site in sites if site.get("new", True))

    assert places("-o", "known") == [("a.cc", 2), ("cast.h", 2)]
    assert places("--library", "cast.h") == [("a.cc", 2)]
    (tmp_path / "a.cc").write_text(source + "float b(double x) { return 2 * cut(x); }\n")
    assert places("--baseline", "known/scan.json") == [("a.cc", 3)]


def math_of(report):
    return {
        kernel["function"].split("(")[0]: {
            call["name"]: call["approximate"] for call in kernel["math"]
        }
        for kernel in report["kernels"]
    }


def test_math_functions_of_each_kernel(scan):
    exact = {"erff": False, "tanh": False, "sinf": False, "powf": False, "rsqrtf": False}
    assert math_of(scan.json(scan.fixtures / "clean.cu")) == {
        "activations": exact,
        "rough": {"__expf": True, "__fdividef": True, "logf": False},
    }


def test_fast_math_makes_more_of_them_approximate(scan):
    kernels = math_of(scan.json(scan.fixtures / "clean.cu", "--", "--use_fast_math"))
    assert kernels["rough"]["logf"] and kernels["activations"]["sinf"]
    assert not kernels["activations"]["erff"]


def test_passes_load_in_opt_and_leave_the_module_alone(scan, tmp_path):
    flags = [*scan.device_flags("sm_90"), "-g"]
    module = scan.clang(EXAMPLES / "scan-softmax.cu", tmp_path / "a.bc", *flags)

    def opt(passes, output):
        command = [scan.paths["opt"], f"-load-pass-plugin={scan.paths['passes']}", module, "-S"]
        command += [f"-passes={passes}", "-o", tmp_path / output]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    lines = opt("ulpine-casts,ulpine-math", "after.ll").splitlines()
    assert any("softmax.cu:11:" in line and line.endswith("[accumulation]") for line in lines)
    assert any(line.endswith("calls __expf [approximate]") for line in lines)
    opt("verify", "before.ll")
    assert (tmp_path / "after.ll").read_text() == (tmp_path / "before.ll").read_text()


def test_the_example_plugin(scan):
    report = scan.json(EXAMPLES / "scan-softmax.cu", "--plugin", EXAMPLES / "scan-pass.cpp")
    assert report["verb"] == "scan"
    (remark,) = report["remarks"]
    assert (remark["pass"], remark["line"]) == ("float-equality", 11)
    assert report["sites"] == scan.json(EXAMPLES / "scan-softmax.cu")["sites"]


def test_bad_plugins_are_refused(scan, tmp_path):
    (tmp_path / "a.c").write_text("float f(double x) { return x; }\n")
    (tmp_path / "broken.cpp").write_text("not C++\n")
    (tmp_path / "text.so").write_text("not a library\n")
    for name, why in [("broken.cpp", "compile"), ("text.so", "load"), ("gone.so", "not exist")]:
        assert_refused(scan("a.c", "--plugin", name, cwd=tmp_path), name, why)


@pytest.mark.parametrize("comment", [r"// narrow it\n", "/* round; then store */"])
def test_a_comment_in_inline_ptx_hides_no_cast(scan, tmp_path, comment):
    (tmp_path / "k.cu").write_text(
        "__global__ void k(float* x, short* y) {\n"
        f'  asm("{comment} cvt.rn.f16.f32 %0, %1;" : "=h"(*y) : "f"(*x));\n}}\n'
    )
    assert scan.found(scan.json(tmp_path / "k.cu")) == [(2, "f32>f16:store")]
