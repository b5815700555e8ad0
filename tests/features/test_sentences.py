"""Sentence models from a mock hub. Each looks its tokens up in a table of vectors."""

import dataclasses
import json

import numpy as np
import pytest

from surefit import SurefitError
from surefit._features import sentences
from surefit._storage.codec import DamagedError, decode, encode

pytest.importorskip("onnxruntime", reason="the text extra is not installed")
hub_client = pytest.importorskip("huggingface_hub")

A, B, C = VECTORS = np.array([[1, 0, 2], [0, 3, 1], [4, 1, 0]], dtype="<f4")
TOKENIZER = {
    "version": "1.0",
    "added_tokens": [],
    "pre_tokenizer": {"type": "WhitespaceSplit"},
    "model": {
        "type": "WordPiece",
        "vocab": {"a": 0, "b": 1, "c": 2},
        "unk_token": "a",
        "continuing_subword_prefix": "##",
        "max_input_chars_per_word": 100,
    },
}


def message(*fields):
    """Protobuf, from the number and the value of each field."""

    def varint(n):
        return bytes([n]) if n < 128 else bytes([n % 128 + 128]) + varint(n // 128)

    def field(number, value):
        if isinstance(value, int):
            return varint(8 * number) + varint(value)
        value = value.encode() if isinstance(value, str) else value
        return varint(8 * number + 2) + varint(len(value)) + value

    return b"".join(field(*pair) for pair in fields)


def network(location, pools):
    def tensor(name, element):
        return message((1, name), (2, message((1, message((1, element))))))

    place = message((1, "location"), (2, location))
    table = message((1, 3), (1, 3), (2, 1), (8, "table"), (13, place), (14, 1))
    graph = [(1, message((1, "table"), (1, "input_ids"), (2, "tokens"), (4, "Gather")))]
    graph += [(2, "lookup"), (5, table), (11, tensor("input_ids", 7)), (12, tensor("tokens", 1))]
    if pools:
        axes, flat = (
            message((1, "axes"), (8, 1), (20, 7)),
            message((1, "keepdims"), (3, 0), (20, 2)),
        )
        node = (1, "tokens"), (2, sentences.POOLED), (4, "ReduceMax"), (5, axes), (5, flat)
        graph += [(1, message(*node)), (12, tensor(sentences.POOLED, 1))]
    return message((1, 8), (7, message(*graph)), (8, message((2, 13))))


class Hub:
    """Downloads into an empty cache of the real layout, with links to the files' contents."""

    def __init__(self, folder):
        self.folder, self.commits = folder, {}

    def publish(self, vectors=VECTORS, pooling=None, location="weights.bin", pools=False):
        self.commits[f"{len(self.commits):040}"] = {
            "onnx/model.onnx": network(location, pools),
            "onnx/weights.bin": vectors.tobytes(),
            "tokenizer.json": json.dumps(TOKENIZER).encode(),
            **({"1_Pooling/config.json": json.dumps(pooling).encode()} if pooling else {}),
        }

    def download(self, repository, file, revision):
        commit = revision or max(self.commits)
        blob = self.folder / "blobs" / f"{commit}-{file.replace('/', '-')}"
        link = self.folder / "snapshots" / commit / file
        for path in (blob, link):
            path.parent.mkdir(parents=True, exist_ok=True)
        blob.write_bytes(self.commits[commit][file])
        if not link.is_symlink():
            link.symlink_to(blob)
        return str(link)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    hub = Hub(tmp_path)
    monkeypatch.setattr(hub_client, "hf_hub_download", hub.download)
    monkeypatch.setattr(hub_client, "try_to_load_from_cache", lambda *_, **__: None)
    return hub


def plan(name="mock/lookup"):
    return decode(*encode(sentences.plan_sentences(["t"], name)))[0]


def assert_embeds_along(embedder, expected):
    sentences._load.cache_clear()
    vector = embedder.blocks(np.array(["a b c"], dtype=object))["embedding"][0]
    np.testing.assert_allclose(vector, expected / np.linalg.norm(expected), rtol=1e-6)


@pytest.mark.parametrize(
    ("pooling", "expected"),
    [
        (None, A + B + C),
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, A),
        ({"pooling_mode_lasttoken": True}, C),
        ({"pooling_mode_weightedmean_tokens": True}, A + 2 * B + 3 * C),
        ({"pooling_mode": "max"}, np.array([4, 3, 2])),
        ({"pooling_mode": ["cls", "mean"]}, np.r_[A, (A + B + C) / 3]),
    ],
)
def test_the_models_own_pooling_is_obeyed(hub, pooling, expected):
    hub.publish(pooling=pooling)
    assert_embeds_along(plan(), expected)


def test_a_network_that_pools_by_itself_is_left_to(hub):
    hub.publish(pooling={"pooling_mode": "cls"}, pools=True)
    assert_embeds_along(plan(), np.array([4, 3, 2]))


def test_a_model_keeps_the_revision_that_it_was_fitted_with(hub):
    hub.publish()
    first = plan()
    hub.publish(-VECTORS)
    assert_embeds_along(first, A + B + C)
    assert_embeds_along(plan(), -(A + B + C))
    assert plan(first.model) == first
    with pytest.raises(SurefitError, match="not those that this model was fitted with"):
        assert_embeds_along(dataclasses.replace(first, model="mock/lookup"), A)


def test_what_cannot_be_obeyed_is_refused(hub):
    hub.publish(pooling={"pooling_mode": "median"})
    with pytest.raises(SurefitError, match="names no pooling that is known"):
        plan()
    hub.publish(location="../weights.bin")
    with pytest.raises(SurefitError, match="outside its folder"):
        plan()
    with pytest.raises(DamagedError):
        decode(*encode(sentences.SentenceEmbedder("t", "mock/lookup", "", ("mean",), ("/x",))))
