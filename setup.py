"""The one compiled module. All else about the package is in pyproject.toml."""

import sys

from setuptools import Extension, setup

# Under -O3, gcc reorders the sweep's loops and makes it several times slower.
FLAGS = [] if sys.platform == "win32" else ["-O2", "-ftree-vectorize"]

setup(
    ext_modules=[
        Extension(
            "surefit._models.trees._kernel",
            ["src/surefit/_models/trees/_kernel.c"],
            extra_compile_args=FLAGS,
            py_limited_api=True,
        )
    ],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
