"""Predicting through LightGBM's C interface.

The Python package takes over a second to import, and its `predict` costs several times what one
row's trees do. The shared library alone has neither cost.
"""

import ctypes
import math
import threading
import weakref
from ctypes import byref, c_int, c_int64, c_void_p
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from surefit.arrays import Floats, Matrix
from surefit.errors import SurefitError
from surefit.predictors.booster_text import model_sizes

_RAW_SCORES, _CONTRIBUTIONS = 1, 3
_FLOAT32, _FLOAT64, _INT64 = 0, 1, 3
# Rows times trees below which waking other threads costs more than it saves.
_LITTLE_WORK = 20_000
# The trees in so many bytes of a model stay in the processor's cache, which pays from so many rows.
_CACHED_TEXT, _BATCH_ROWS = 300_000, 64
# The library keeps its thread count in a global, and the rounds to use in the model. Calls that
# overlap would overwrite both, so they take turns; a large one uses every core by itself.
_LOCK = threading.Lock()


@cache
def _library() -> ctypes.CDLL:
    spec = find_spec("lightgbm")
    folders = (spec and spec.submodule_search_locations) or ()
    try:
        for folder in folders:
            for file in Path(folder, "lib").glob("lib_lightgbm.*"):
                if file.suffix in (".so", ".dylib"):
                    return ctypes.CDLL(str(file))
        # Some distributions keep the library elsewhere, and the package knows where.
        library: ctypes.CDLL = import_module("lightgbm.basic")._LIB
    except (OSError, ImportError) as error:
        raise SurefitError(
            f"LightGBM could not be loaded ({error}). It needs the system's OpenMP library: "
            "install libgomp1 on Linux, or libomp on macOS."
        ) from error
    return library


def _call(function: str, *arguments: object) -> None:
    library = _library()
    with _LOCK:
        if getattr(library, function)(*arguments):
            library.LGBM_GetLastError.restype = ctypes.c_char_p
            raise RuntimeError(library.LGBM_GetLastError().decode())


class NativeModel:
    """A model that has been checked. The library parses it when it is first needed."""

    def __init__(self, model: bytes) -> None:
        self.outline = model_sizes(model)
        self._model = model
        self._handle: c_void_p | None = None

    def scores(self, x: Matrix, start: int, stop: int) -> Floats:
        """(rows, outputs): the sum of the trees of rounds `start` up to `stop`."""
        shape, rounds = (self.outline.outputs,), self.outline.rounds
        # The library takes each row through every tree, so a batch goes a stretch at a time.
        stretches = 1 + len(self._model) // _CACHED_TEXT if x.shape[0] >= _BATCH_ROWS else 1
        step = math.ceil(rounds / stretches)
        total = self._predict(x, _RAW_SCORES, start, min(start + step, stop), shape)
        for first in range(start + step, min(stop, rounds), step):
            total += self._predict(x, _RAW_SCORES, first, min(first + step, stop), shape)
        return total

    def contributions(self, x: Matrix, rounds: int) -> Floats:
        """(rows, outputs, features + 1): exact Shapley values of the scores, then their base."""
        shape = (self.outline.outputs, self.outline.features + 1)
        return self._predict(x, _CONTRIBUTIONS, 0, rounds, shape)

    def _loaded(self) -> c_void_p:
        if self._handle is None:
            handle = c_void_p()
            _call("LGBM_BoosterLoadModelFromString", self._model, byref(c_int()), byref(handle))
            # Not at exit, when a daemon thread may still be predicting.
            weakref.finalize(self, _library().LGBM_BoosterFree, handle).atexit = False
            self._handle = handle
        return self._handle

    def _predict(
        self, x: Matrix, kind: int, start: int, stop: int, shape: tuple[int, ...]
    ) -> Floats:
        rows, features = x.shape
        if features != self.outline.features:
            raise ValueError(f"the booster needs {self.outline.features} features, not {features}")
        result = np.zeros((rows, *shape))
        rounds = min(stop, self.outline.rounds) - start
        if rows == 0 or rounds <= 0:
            return result
        work = rows * rounds * self.outline.outputs * (50 if kind == _CONTRIBUTIONS else 1)
        threads = b"num_threads=1" if work < _LITTLE_WORK else b"num_threads=0"
        asked = (kind, start, rounds, threads, byref(c_int64()), c_void_p(result.ctypes.data))
        if isinstance(x, np.ndarray):
            single = x.dtype == np.float32
            x = np.ascontiguousarray(x, dtype=np.float32 if single else np.float64)
            matrix = (c_void_p(x.ctypes.data), _FLOAT32 if single else _FLOAT64, rows, features, 1)
            _call("LGBM_BoosterPredictForMat", self._loaded(), *matrix, *asked)
            return result
        starts = np.ascontiguousarray(x.indptr, dtype=np.int64)
        columns = np.ascontiguousarray(x.indices, dtype=np.int32)
        values = np.ascontiguousarray(x.data, dtype=np.float64)
        _call(
            "LGBM_BoosterPredictForCSR",
            self._loaded(),
            *(c_void_p(starts.ctypes.data), _INT64, c_void_p(columns.ctypes.data)),
            *(c_void_p(values.ctypes.data), _FLOAT64),
            *(c_int64(rows + 1), c_int64(len(values)), c_int64(features)),
            *asked,
        )
        return result


_MODELS: weakref.WeakValueDictionary[bytes, NativeModel] = weakref.WeakValueDictionary()


def native_model(model: bytes) -> NativeModel:
    """One object for all the points of a path, for as long as any of them lives."""
    found = _MODELS.get(model)
    if found is None:
        found = _MODELS[model] = NativeModel(model)
    return found
