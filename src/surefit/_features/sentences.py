"""Text embedded by a pretrained sentence model, through ONNX Runtime."""

import json
import os
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from surefit._features.pretrained import (
    EMBEDDING,
    Embedder,
    checksum,
    fetch,
    need_extra,
    recorded_name,
    verify,
)
from surefit._storage.codec import require, storable
from surefit._utils.arrays import Floats, Values
from surefit._utils.errors import SurefitError

MOST_TOKENS = 256
MOST_THREADS = 8
# From the vectors of a text's tokens to its own, under the names of sentence-transformers.
POOLINGS: dict[str, Callable[[Floats], Floats]] = {
    "cls": lambda tokens: tokens[0],
    "max": lambda tokens: tokens.max(axis=0),
    "mean": lambda tokens: tokens.mean(axis=0),
    "mean_sqrt_len_tokens": lambda tokens: tokens.sum(axis=0) / len(tokens) ** 0.5,
    "weightedmean": lambda tokens: np.average(tokens, 0, np.arange(len(tokens)) + 1),
    "lasttoken": lambda tokens: tokens[-1],
}
# The output of a network that pools by itself.
POOLED = "sentence_embedding"
# The protobuf entry that names a file with a tensor's data: its key, and the length of its value.
_LOCATION = re.compile(rb"\n\x08location\x12([\x01-\x7f])")


@storable("sentence_embedder", eq=True)
class SentenceEmbedder(Embedder):
    """A text's pooled token vectors, at length 1. Missing text gives NaN."""

    column: str
    model: str
    checksum: str
    # The results of several are joined.
    pooling: tuple[str, ...] = ("mean",)
    # Files beside the network that hold its weights.
    external_data: tuple[str, ...] = ()

    def blocks(self, strings: Values) -> dict[str, Values]:
        encoder = _load(self.model, self.checksum, self.external_data)
        encode = partial(encoder.encode, pooling=self.pooling)
        distinct = list(dict.fromkeys(text for text in strings.tolist() if text is not None))
        # One text to a call: padding to a batch would let other rows change the rounding.
        if len(distinct) > MOST_THREADS:
            with ThreadPoolExecutor(min(MOST_THREADS, os.cpu_count() or 1)) as pool:
                vectors = dict(zip(distinct, pool.map(encode, distinct), strict=True))
        else:
            vectors = {text: encode(text) for text in distinct}
        width = len(vectors[distinct[0]] if distinct else encode(""))
        block = np.full((len(strings), width), np.nan, dtype=np.float32)
        for row, text in enumerate(strings.tolist()):
            if text is not None:
                block[row] = vectors[text]
        return {EMBEDDING: block}

    def check(self) -> None:
        is_known = self.pooling == (POOLED,) or set(self.pooling) <= set(POOLINGS)
        require(is_known and 0 < len(self.pooling) <= len(POOLINGS), "an unknown pooling")
        require(all(map(_stays_inside, self.external_data)), "weights outside a model's folder")


def plan_sentences(columns: Sequence[str], model: str) -> list[SentenceEmbedder]:
    model = recorded_name("text_model", model)
    external_data = _external_data(model)
    digest = checksum(model_files(model, external_data))
    pooling = (POOLED,) if _load(model, digest, external_data).pools else _pooling(model)
    return [SentenceEmbedder(column, model, digest, pooling, external_data) for column in columns]


def model_files(model: str, external_data: Sequence[str] = ()) -> list[Path]:
    """The network, the tokenizer and the external data."""
    need_extra("text", "A pretrained text model", "onnxruntime", "tokenizers", "huggingface_hub")
    network = fetch(model, ["onnx/model.onnx", "model.onnx"])
    tokenizer = fetch(model, ["tokenizer.json"])
    folder = "" if network.parent == tokenizer.parent else "onnx/"
    return [network, tokenizer, *(fetch(model, [folder + name]) for name in external_data)]


def _external_data(model: str) -> tuple[str, ...]:
    network = model_files(model)[0].read_bytes()
    names = {
        network[entry.end() : entry.end() + entry[1][0]].decode(errors="replace")
        for entry in _LOCATION.finditer(network)
    }
    if not all(map(_stays_inside, names)):
        raise SurefitError(f'"{model}" keeps weights outside its folder. Export it again.')
    return tuple(sorted(names))


def _stays_inside(name: str) -> bool:
    # Windows knows the separators and roots of every system.
    path = PureWindowsPath(name)
    return not path.anchor and ".." not in path.parts


def _pooling(model: str) -> tuple[str, ...]:
    """What the model's settings for sentence-transformers ask for; with none, the mean."""
    try:
        path = fetch(model, ["1_Pooling/config.json"])
    except SurefitError:
        return ("mean",)
    try:
        settings = json.loads(path.read_bytes())
        # The settings name the modes, or have a flag for each.
        modes = settings.get("pooling_mode") or [
            mode
            for mode in POOLINGS
            if any(settings.get(f"pooling_mode_{mode}{end}") for end in ("", "_token", "_tokens"))
        ]
        modes = (modes,) if isinstance(modes, str) else tuple(dict.fromkeys(modes))
    except (ValueError, AttributeError, TypeError):
        modes = ()
    if not modes or not set(modes) <= set(POOLINGS):
        raise SurefitError(f'"{path}" names no pooling that is known: {", ".join(POOLINGS)}.')
    return modes


class _Encoder:
    def __init__(self, network: Path, tokenizer: Path) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(network, options, ["CPUExecutionProvider"])
        self.inputs = [given.name for given in self.session.get_inputs()]
        self.pools = any(output.name == POOLED for output in self.session.get_outputs())
        # tokenizers 1.0 changed how padding is turned off, and encodes only once compiled.
        described = {**json.loads(tokenizer.read_bytes()), "padding": None, "truncation": None}
        built: Any = Tokenizer.from_str(json.dumps(described))
        self.tokenizer = built.compile() if hasattr(built, "compile") else built

    def encode(self, text: str, pooling: tuple[str, ...]) -> Floats:
        readable = text[: 20 * MOST_TOKENS].encode(errors="replace").decode()
        tokens = list(self.tokenizer.encode(readable).ids) or [0]
        # A long text keeps its closing mark.
        ids = np.array([[*tokens[:-1][: MOST_TOKENS - 1], tokens[-1]]], dtype=np.int64)
        offered = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
            "position_ids": np.arange(ids.size, dtype=np.int64)[None],
        }
        inputs = {name: offered[name] for name in self.inputs}
        if pooling == (POOLED,):
            vector: Floats = self.session.run([POOLED], inputs)[0][0]
        else:
            outputs = np.atleast_2d(self.session.run(None, inputs)[0][0])
            vector = np.concatenate([POOLINGS[mode](outputs) for mode in pooling])
        return vector / max(float(np.linalg.norm(vector)), 1e-12)


@lru_cache(maxsize=2)
def _load(model: str, digest: str, external_data: tuple[str, ...]) -> _Encoder:
    files = model_files(model, external_data)
    verify(model, files, digest)
    try:
        encoder = _Encoder(*files[:2])
        encoder.encode("trial", ("mean",))
    # ONNX Runtime's and the tokenizer's errors have no common base.
    except Exception as error:
        raise SurefitError(
            f'"{model}" cannot be run as a sentence model ({str(error)[:200]}). '
            "Give an ONNX export of a text encoder, such as Xenova/all-MiniLM-L6-v2."
        ) from None
    return encoder
