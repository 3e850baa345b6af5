"""Finds the packages and compiles the Cython modules; the rest is in pyproject.toml."""

import os
import shutil
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

# Fused multiply-adds would round differently from one processor to the next.
FLAGS = [] if sys.platform == "win32" else ["-g0", "-ffp-contract=off", "-fno-math-errno"]
if FLAGS and "-O" not in os.environ.get("CFLAGS", ""):
    FLAGS.insert(0, "-O3")
FOLDERS = ["stream_perceptron/_core", "stream_perceptron/_events", "connectors"]
SOURCES = [source for folder in FOLDERS for source in Path(folder).rglob("*.pyx")]


def extension(source: Path) -> Extension:
    name = ".".join(source.with_suffix("").parts).removeprefix("stream_perceptron.")
    return Extension(f"stream_perceptron.{name}", [source.as_posix()], extra_compile_args=FLAGS)


def packages() -> list[str]:
    own = find_packages(include=["stream_perceptron*"], exclude=["stream_perceptron.connectors*"])
    connectors = find_packages(include=["connectors*"])
    return own + [f"stream_perceptron.{name}" for name in connectors]


def include_path() -> list[str]:
    """Cython finds a .pxd by its module's name, and an sdist lacks the link that gives it that."""
    for header in Path("connectors").rglob("*.pxd"):
        copy = Path("build/headers/stream_perceptron", header)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(header, copy)
    return [".", "build/headers"]


setup(
    packages=packages(),
    ext_modules=cythonize(
        [extension(source) for source in sorted(SOURCES)],
        include_path=include_path(),
        build_dir="build/cython",
        compiler_directives={"language_level": 3, "cdivision": True, "auto_pickle": False},
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
