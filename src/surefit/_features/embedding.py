"""What is computed once per row, before any fold: embeddings and the pixels of image files."""

from collections.abc import Sequence

from surefit._features.images import plan_images
from surefit._features.pretrained import Embedder, block_key
from surefit._features.sentences import plan_sentences
from surefit._options.groups import MediaOptions
from surefit._schema.columns import Column, Rows
from surefit._utils.errors import SurefitError

__all__ = ["Embedder", "embed", "plan_embedders"]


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
