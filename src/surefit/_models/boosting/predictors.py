"""Sums of boosted trees: in LightGBM's format, or oblivious."""

import ctypes
import dataclasses
import math
import threading
import weakref
from collections.abc import Iterator
from ctypes import byref, c_int, c_int64, c_void_p
from functools import cache, cached_property
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np

from surefit._models.boosting.lightgbm_format import (
    between_singles,
    first_rounds,
    model_sizes,
    tree_lines,
    trimmed,
    write_model,
)
from surefit._models.predictors import Predictor, probabilities
from surefit._models.trees.predictors import is_array, single_precision
from surefit._storage.codec import require, storable
from surefit._utils.arrays import Floats, Ints, Matrix
from surefit._utils.errors import SurefitError

_RAW_SCORES, _CONTRIBUTIONS = 1, 3
_FLOAT32, _FLOAT64, _INT64 = 0, 1, 3
# Rows times trees below which waking other threads costs more than it saves.
_LITTLE_WORK = 20_000
# The trees in so many bytes of a model stay in the processor's cache, which pays from so many rows.
_CACHED_TEXT, _BATCH_ROWS = 300_000, 64
# The library keeps its thread count in a global, and the rounds to use in the model. Calls that
# overlap would overwrite both, so they take turns; a large one uses every core by itself.
_LOCK = threading.Lock()
Link = Literal["identity", "exp", "probabilities"]
_ROWS, _CELLS = 1024, 65_536


# Predicting through LightGBM's C interface.
#
# The Python package takes over a second to import, and its `predict` costs several times what one
# row's trees do. The shared library alone has neither cost.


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


# A sum of boosted trees, kept in LightGBM's text format.


def apply_link(link: Link, scores: Floats) -> Floats:
    if link == "probabilities":
        return probabilities(scores)
    return np.exp(np.minimum(scores, 700.0)) if link == "exp" else scores


def lightgbm_bytes(booster: Any) -> bytes:
    """Every round of a `lightgbm.Booster`, as `Booster.model`."""
    return trimmed(booster.model_to_string(num_iteration=-1))


@storable("booster")
class Booster(Predictor):
    """link(center + scale * the sum of the first `rounds` rounds of `model`).

    The points of a path share `model`. `library` names its format, whoever grew the trees.
    """

    library: Literal["lightgbm"]
    model: bytes
    rounds: int
    link: Link
    center: float = 0.0
    scale: float = 1.0

    @cached_property
    def _native(self) -> NativeModel:
        return native_model(self.model)

    @property
    def outputs(self) -> int:
        """Scores that it computes for each row."""
        return self._native.outline.outputs

    def predict(self, x: Matrix) -> Floats:
        return apply_link(self.link, self.scores(x))

    def scores(self, x: Matrix, start: int = 0) -> Floats:
        """(rows, scores) before the link, leaving out the rounds before `start`."""
        sums = self._native.scores(x, start, self.rounds)
        return self.scale * sums + (0.0 if start else self.center)

    def contributions(self, x: Matrix) -> Floats:
        """(rows, scores, features + 1): exact Shapley values of the scores, then their base."""
        shares = self.scale * self._native.contributions(x, self.rounds)
        shares[:, :, -1] += self.center
        return shares

    def compact(self) -> "Booster":
        return dataclasses.replace(self, model=first_rounds(self.model, self.rounds))

    def check(self) -> None:
        require(self.library == "lightgbm", f"unknown booster format {self.library!r}")
        require(self.link in get_args(Link), f"unknown link {self.link!r}")
        require(np.isfinite([self.center, self.scale]).all(), "a booster's scale is not finite")
        require(isinstance(self.model, bytes), "a booster's model is not text")
        require(isinstance(self.rounds, int) and self.rounds > 0, "a booster has no rounds")
        require(self.link == "probabilities" or self.outputs == 1, "wrong link")
        require(self._native.outline.rounds > 0, "a booster has no trees")

    def __reduce__(self) -> tuple[Any, ...]:
        # The parsed model is a pointer, which means nothing in another process.
        return Booster, (self.library, self.model, self.rounds, self.link, self.center, self.scale)


# A sum of oblivious trees, in which all nodes at one depth ask the same question.


@storable("oblivious_trees")
class ObliviousTrees(Predictor):
    """link(base + scale * the sum of the first `rounds` trees' leaves).

    `features` and `thresholds` are (trees, depth), and `values` is (trees, 2^depth, scores). Bit d
    of a row's leaf is set if feature d, in single precision, is present and above threshold d.
    """

    width: int
    features: Ints
    thresholds: Floats
    values: Floats
    rounds: int
    base: Floats
    scale: float
    link: Link

    def predict(self, x: Matrix) -> Floats:
        return apply_link(self.link, self.scores(x))

    def scores(self, x: Matrix, start: int = 0) -> Floats:
        """(rows, scores) before the link, leaving out the rounds before `start`."""
        totals = np.zeros((len(x), len(self.base)))
        values = self.values.reshape(-1, len(self.base))
        for rows, leaves in self._leaves(x, start):
            totals[rows] += values.take(leaves, axis=0).sum(axis=0, dtype=np.float64)
        return self.scale * totals + (0 if start else self.base)

    def _leaves(self, x: Matrix, start: int) -> Iterator[tuple[slice, Ints]]:
        """Blocks of rows, with the (some trees, rows) leaves reached, numbered across trees."""
        size = self.values.shape[1]
        bits = (1 << np.arange(self.features.shape[1])).astype(np.min_scalar_type(size - 1))
        for first_row in range(0, len(x), _ROWS):
            rows = slice(first_row, first_row + _ROWS)
            columns = np.ascontiguousarray(single_precision(x[rows]).T)
            together = max(1, _CELLS // (columns.shape[1] * len(self.base)))
            for first in range(start, self.rounds, together):
                trees = slice(first, min(first + together, self.rounds))
                above = columns.take(self.features[trees], 0) > self.thresholds[trees, :, None]
                within = np.einsum("tdr,d->tr", above.view(np.uint8), bits)
                yield rows, within + size * np.arange(trees.start, trees.stop)[:, np.newaxis]

    def as_booster(self, direction: Floats, usual_rows: Matrix) -> Booster:
        """The function `scores @ direction`, in a form that has exact Shapley values.

        `usual_rows` tell how often each leaf is reached.
        """
        depth, size = self.features.shape[1], self.values.shape[1]
        reached = np.concatenate([leaves.ravel() for _, leaves in self._leaves(usual_rows, 0)])
        counts = 1 + 1000 * np.bincount(reached, minlength=self.rounds * size).reshape(-1, size)
        values = self.scale * (self.values[: self.rounds] @ direction)
        values[0] += self.base @ direction
        # A full tree, by layers. The root asks for the highest bit, so leaves keep their order.
        asked = np.repeat(np.arange(depth)[::-1], 1 << np.arange(depth))
        nodes = np.arange(1, 2 * size - 1).reshape(-1, 2)
        children = np.where(nodes < size - 1, nodes, ~(nodes - size + 1))
        cuts, left = between_singles(self.thresholds), np.ones(size - 1, dtype=bool)
        trees = (
            tree_lines(
                self.features[t, asked], cuts[t, asked], left, children, values[t], counts[t]
            )
            for t in range(self.rounds)
        )
        return Booster("lightgbm", write_model(trees, 1, self.width), self.rounds, "identity")

    def compact(self) -> "ObliviousTrees":
        return dataclasses.replace(
            self,
            features=self.features[: self.rounds].copy(),
            thresholds=self.thresholds[: self.rounds].copy(),
            values=self.values[: self.rounds].copy(),
        )

    def check(self) -> None:
        require(is_array(self.features, "i", (None, None)), "trees lack features")
        trees, depth = self.features.shape
        require(isinstance(self.rounds, int) and 0 < self.rounds <= trees, "rounds are missing")
        require(0 < depth <= 16, "trees are too deep")
        inside = (self.features >= 0) & (self.features < self.width)
        require(inside.all(), "a tree's feature is out of range")
        require(is_array(self.thresholds, "f", (trees, depth)), "trees lack thresholds")
        require(is_array(self.base, "f", (None,)) and len(self.base), "trees lack a base")
        require(is_array(self.values, "f", (trees, 2**depth, len(self.base))), "leaves are missing")
        require(np.isfinite(self.values).all(), "a leaf is not finite")
        require(self.link in get_args(Link), f"unknown link {self.link!r}")
