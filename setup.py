"""Compile each kernel in _ext once per instruction set; sssuperpca._kernels selects one."""

import os
import platform
import shlex
import subprocess
import sys
import sysconfig
from functools import cache
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

SOURCE_DIRECTORY = Path("_ext")
WRAPPER_DIRECTORY = Path("build") / "cython"
SCALAR_KERNELS = {"concordance", "cpu", "sampling"}
WINDOWS = sys.platform == "win32"
SANITIZE = bool(os.environ.get("SSSUPERPCA_SANITIZE"))

# Fused or reordered arithmetic would make results depend on the instruction set.
REPRODUCIBLE_FLAGS = [
    "-O3",
    "-ffp-contract=off",
    "-fno-trapping-math",
    "-fno-math-errno",
    "-fno-wrapv",
    "-g0",
]
# Loops over lanes must not be unrolled before vectorisation, which would add shuffles.
NO_UNROLL_FLAGS = {
    "gcc": ["--param=max-completely-peel-times=4"],
    "clang": ["-mllvm", "-unroll-full-max-count=4"],
}
SANITIZER_FLAGS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-O1", "-g"]
AVX512_FLAGS = ["-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl", "-mprefer-vector-width=512"]


def get_instruction_set_flags() -> dict[str, list[str]]:
    # A macOS build may target Arm from an x86 host, so it keeps to the baseline.
    if platform.machine().lower() not in {"x86_64", "amd64"} or sys.platform == "darwin":
        return {"baseline": []}
    if WINDOWS:
        return {"baseline": [], "avx2": ["/arch:AVX2"], "avx512": ["/arch:AVX512"]}
    return {"baseline": [], "avx2": ["-mavx2"], "avx512": AVX512_FLAGS}


@cache
def get_compiler_flags() -> list[str]:
    if WINDOWS:
        return ["/O2", "/fp:precise"]
    compiler = shlex.split(os.environ.get("CC") or sysconfig.get_config_var("CC"))
    version = subprocess.run([*compiler, "--version"], capture_output=True, text=True).stdout
    return REPRODUCIBLE_FLAGS + NO_UNROLL_FLAGS["clang" if "clang" in version else "gcc"]


def make_extension(source: Path, isa: str, isa_flags: list[str]) -> Extension:
    name = f"{source.stem}_{isa}"
    wrapper = WRAPPER_DIRECTORY / f"{name}.pyx"
    text = f'include "{source.parent.name}/{source.name}"\n'
    if not wrapper.exists() or wrapper.read_text() != text:
        wrapper.parent.mkdir(parents=True, exist_ok=True)
        wrapper.write_text(text)
    sanitizer_flags = SANITIZER_FLAGS if SANITIZE else []
    return Extension(
        f"sssuperpca._kernels.{name}",
        [wrapper.as_posix()],
        extra_compile_args=get_compiler_flags() + isa_flags + sanitizer_flags,
        extra_link_args=sanitizer_flags,
    )


extensions = [
    make_extension(source, isa, flags)
    for source in sorted(SOURCE_DIRECTORY.glob("*/*.pyx"))
    for isa, flags in get_instruction_set_flags().items()
    if isa == "baseline" or source.stem not in SCALAR_KERNELS
]
setup(
    ext_modules=cythonize(
        extensions,
        include_path=[str(SOURCE_DIRECTORY), str(SOURCE_DIRECTORY / "common")],
        force=SANITIZE,
        compiler_directives={
            "language_level": 3,
            "boundscheck": SANITIZE,
            "initializedcheck": SANITIZE,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
        },
    ),
    options={"build_ext": {"parallel": os.cpu_count()}, "build_py": {"force": True}},
)
