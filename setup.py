"""Finds the packages and compiles the Cython modules; the rest is in pyproject.toml."""

import os
import shutil
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext

# Fused multiply-adds would round differently from one processor to the next.
FLAGS = [] if sys.platform == "win32" else ["-g0", "-ffp-contract=off", "-fno-math-errno"]
if FLAGS and "-O" not in os.environ.get("CFLAGS", ""):
    FLAGS += ["-O2", "-ftree-vectorize"]
if sys.platform == "linux":
    # Cython marks the code that runs once, at import. Optimising it took a quarter of GCC's time.
    FLAGS.append("-DCYTHON_SMALL_CODE=__attribute__((optimize(0)))")
SOURCES = [*Path("stream_perceptron").glob("_*/**/*.pyx"), *Path("connectors").rglob("*.pyx")]
# Cython's own support code is compiled once, into this module, instead of into every module.
SHARED = "stream_perceptron._core._cython"


class IncrementalBuild(build_ext):
    """Compiles on every core, and only what has changed."""

    def run(self) -> None:
        # By default an editable install builds in a new temporary folder, and so from scratch.
        if self.editable_mode:
            self.build_lib = "build/editable"
        self.parallel = os.cpu_count()
        # The largest first, so that no core is left alone with one at the end.
        self.extensions.sort(key=lambda extension: -os.path.getsize(extension.sources[0]))
        super().run()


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


# Cython's worker processes import this file again on macOS and Windows.
if __name__ == "__main__":
    shared = Extension(SHARED, ["stream_perceptron/_core/_cython.c"], extra_compile_args=FLAGS)
    setup(
        packages=packages(),
        ext_modules=cythonize(
            [*map(extension, SOURCES), shared],
            include_path=include_path(),
            build_dir="build/cython",
            nthreads=os.cpu_count(),
            shared_utility_qualified_name=SHARED,
            compiler_directives={"language_level": 3, "cdivision": True, "auto_pickle": False},
        ),
        cmdclass={"build_ext": IncrementalBuild},
    )
