"""What embedders share: their interface, their outputs and their pretrained files."""

import hashlib
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from surefit._features.base import Feature, FeatureSource
from surefit._schema.columns import Rows
from surefit._storage.codec import require, storable
from surefit._utils.arrays import Floats, Values
from surefit._utils.errors import SurefitError, install_hint, quoted

# What a block holds. Its key in `Rows.blocks` is this, a colon and the column's name.
EMBEDDING, PIXELS, THUMBNAIL, TRUNK = "embedding", "pixels", "thumbnail", "trunk"
# "owner/model", and perhaps "@revision".
_HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:@(\w[\w.-]*))?")
# By option: its extra, and a small file that every such model has.
_OPTIONS = {"text_model": ("text", "tokenizer.json"), "image_model": ("neural", "config.json")}


class Embedder(ABC):
    """Computes blocks from the strings of one column, each row by itself."""

    column: str

    @abstractmethod
    def blocks(self, strings: Values) -> dict[str, Values]:
        """Arrays with a row for each string, by their content's name in `blocks`."""


def block_key(content: str, name: str) -> str:
    return f"{content}:{name}"


@storable("block")
class Block(FeatureSource):
    """One of `Rows.blocks`, flattened."""

    column: int
    key: str
    width: int

    def apply(self, rows: Rows) -> Floats:
        return rows.blocks[self.key].reshape(len(rows), self.width).astype(np.float64)

    def describe(self, names: Sequence[str]) -> list[Feature]:
        start, sources = f"{names[self.column]}: {self.key.partition(':')[0]}", (self.column,)
        return [Feature(f"{start} {j + 1}", sources, linear=False) for j in range(self.width)]

    def check(self) -> None:
        require(self.column >= 0 and 0 < self.width <= 2**24, "bad block")


def find_block(rows: Rows, column: int, name: str, *contents: str) -> Block | None:
    """The first of these contents that the rows have for a column."""
    for key in (block_key(content, name) for content in contents):
        if key in rows.blocks:
            return Block(column, key, int(np.prod(rows.blocks[key].shape[1:])))
    return None


def need_extra(extra: str, purpose: str, *modules: str) -> None:
    absent = [module for module in modules if find_spec(module) is None]
    if absent:
        raise SurefitError(f"{purpose} needs {quoted(absent)}. {install_hint(extra)}")


def recorded_name(option: str, name: str) -> str:
    """A name that finds the same files anywhere: a full path, or a hub name with its commit."""
    if Path(name).expanduser().is_dir():
        return str(Path(name).expanduser().resolve())
    if not _HUB_NAME.fullmatch(name):
        raise SurefitError(
            f'{option} "{name}" is neither a folder nor a name on the Hugging Face hub, which '
            'has the form "owner/model".'
        )
    extra, file = _OPTIONS[option]
    need_extra(extra, f"{option} from the hub", "huggingface_hub")
    # The hub's cache keeps each commit's files in a folder of that name.
    return f"{name.partition('@')[0]}@{fetch(name, [file]).parent.name}"


def fetch(name: str, choices: Sequence[str]) -> Path:
    """The first of these files that the folder or the hub's model has. The cache is tried first."""
    if not (on_hub := _HUB_NAME.fullmatch(name)):
        for path in (Path(name, choice) for choice in choices):
            if path.is_file():
                return path
        raise SurefitError(
            f'The pretrained model\'s folder "{name}" has no {" or ".join(choices)}. '
            "Put the model's files there."
        )
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    repository, revision = on_hub.groups()
    for choice in choices:
        if isinstance(cached := try_to_load_from_cache(repository, choice, revision=revision), str):
            return Path(cached)
    reasons = []
    for choice in choices:
        try:
            return Path(hf_hub_download(repository, choice, revision=revision))
        # The client's errors have no common base.
        except Exception as error:
            reasons.append(type(error).__name__)
    raise SurefitError(
        f'Could not get {" or ".join(choices)} of "{name}" from the Hugging Face hub '
        f"({reasons[0]}). Check the name and the connection, or give a folder that holds the model."
    )


def checksum(paths: Sequence[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def verify(name: str, paths: Sequence[Path], expected: str) -> None:
    if checksum(paths) != expected:
        raise SurefitError(
            f'The files of the pretrained model "{name}" are not those that this model was fitted '
            f"with (checksum {expected[:12]}...). Restore that version of them, or fit again."
        )
