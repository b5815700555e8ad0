"""The compiled modules. All else about the package is in pyproject.toml."""

import sys

from setuptools import Extension, setup

# Under -O3, gcc reorders the sweep's loops and makes it several times slower. While a comparison
# may trap, it vectorises no loop that has one.
FLAGS = [] if sys.platform == "win32" else ["-O2", "-ftree-vectorize", "-fno-trapping-math"]

setup(
    ext_modules=[
        Extension(
            f"surefit._models.{family}._kernel",
            [f"src/surefit/_models/{family}/_kernel.c"],
            extra_compile_args=FLAGS,
            py_limited_api=True,
        )
        for family in ("neural", "trees")
    ],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
