"""What is computed once per row, before any fold: embeddings and the pixels of image files."""

import json
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from surefit._features.images import plan_images
from surefit._features.pretrained import (
    EMBEDDING,
    Embedder,
    block_key,
    checksum,
    fetch,
    need_extra,
    recorded_name,
    verify,
)
from surefit._options.groups import MediaOptions
from surefit._schema.columns import Column, Rows
from surefit._storage.codec import storable
from surefit._utils.arrays import Floats, Values
from surefit._utils.errors import SurefitError

MOST_TOKENS = 256
MOST_THREADS = 8
__all__ = ["Embedder", "embed", "plan_embedders"]


# Text embedded by a pretrained sentence model, through ONNX Runtime.


@storable("sentence_embedder", eq=True)
class SentenceEmbedder(Embedder):
    """The mean of a text's token vectors, at length 1. Missing text gives NaN."""

    column: str
    model: str
    checksum: str

    def blocks(self, strings: Values) -> dict[str, Values]:
        encoder = _load(self.model, self.checksum)
        distinct = list(dict.fromkeys(text for text in strings.tolist() if text is not None))
        # One text to a call: padding to a batch would let other rows change the rounding.
        if len(distinct) > MOST_THREADS:
            with ThreadPoolExecutor(min(MOST_THREADS, os.cpu_count() or 1)) as pool:
                vectors = dict(zip(distinct, pool.map(encoder.encode, distinct), strict=True))
        else:
            vectors = {text: encoder.encode(text) for text in distinct}
        block = np.full((len(strings), encoder.width), np.nan, dtype=np.float32)
        for row, text in enumerate(strings.tolist()):
            if text is not None:
                block[row] = vectors[text]
        return {EMBEDDING: block}


def plan_sentences(columns: Sequence[str], model: str) -> list[SentenceEmbedder]:
    model = recorded_name("text_model", model)
    digest = checksum(model_files(model))
    _load(model, digest)
    return [SentenceEmbedder(column, model, digest) for column in columns]


def model_files(model: str) -> list[Path]:
    need_extra("text", "A pretrained text model", "onnxruntime", "tokenizers", "huggingface_hub")
    return [fetch(model, ["onnx/model.onnx", "model.onnx"]), fetch(model, ["tokenizer.json"])]


class _Encoder:
    def __init__(self, network: Path, tokenizer: Path) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(network, options, ["CPUExecutionProvider"])
        self.inputs = [given.name for given in self.session.get_inputs()]
        # tokenizers 1.0 changed how padding is turned off, and encodes only once compiled.
        described = {**json.loads(tokenizer.read_bytes()), "padding": None, "truncation": None}
        built: Any = Tokenizer.from_str(json.dumps(described))
        self.tokenizer = built.compile() if hasattr(built, "compile") else built
        self.width = len(self.encode("width"))

    def encode(self, text: str) -> Floats:
        readable = text[: 20 * MOST_TOKENS].encode(errors="replace").decode()
        tokens = list(self.tokenizer.encode(readable).ids) or [0]
        # A long text keeps its closing mark.
        ids = np.array([[*tokens[:-1][: MOST_TOKENS - 1], tokens[-1]]], dtype=np.int64)
        offered = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        outputs = self.session.run(None, {name: offered[name] for name in self.inputs})[0][0]
        vector: Floats = np.atleast_2d(outputs).mean(axis=0)
        vector /= max(float(np.linalg.norm(vector)), 1e-12)
        return vector


@lru_cache(maxsize=2)
def _load(model: str, digest: str) -> _Encoder:
    files = model_files(model)
    verify(model, files, digest)
    try:
        return _Encoder(*files)
    # ONNX Runtime's and the tokenizer's errors have no common base.
    except Exception as error:
        raise SurefitError(
            f'"{model}" cannot be run as a sentence model ({str(error)[:200]}). '
            "Give an ONNX export of a text encoder, such as Xenova/all-MiniLM-L6-v2."
        ) from None


def plan_embedders(columns: Sequence[Column], media: MediaOptions) -> tuple[Embedder, ...]:
    """None for an ordinary table. A pretrained model that `media` names is fetched here."""
    names = {kind: [c.name for c in columns if c.kind == kind] for kind in ("text", "image")}
    for kind, model in (("text", media.text_model), ("image", media.image_model)):
        if model and not names[kind]:
            raise SurefitError(
                f"{kind}_model is given, but no column was read as {kind}. Say which one is, "
                f'with types={{"COLUMN": "{kind}"}}, or leave {kind}_model out.'
            )
    sentences = plan_sentences(names["text"], media.text_model) if media.text_model else []
    return (*sentences, *plan_images(names["image"], media.image_model, media.image_shape))


def embed(rows: Rows, columns: Sequence[Column], embedders: Sequence[Embedder]) -> Rows:
    """The rows with their `blocks` filled. A row's blocks depend on no other row."""
    if not embedders:
        return rows
    blocks = {
        block_key(content, embedder.column): block
        for embedder in embedders
        for content, block in embedder.blocks(rows.texts[embedder.column]).items()
    }
    return Rows(rows.values, rows.texts, {**rows.blocks, **blocks})
