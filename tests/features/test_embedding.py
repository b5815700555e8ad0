import dataclasses
import json
import re

import numpy as np
import pytest
from feature_tables import fit, mixed_table, names, table
from image_files import IMAGE_MODEL, TEXT_MODEL, files_or_skip, stripes, write_images

from surefit._features import backbone, pretrained, sentences
from surefit._features.embedding import embed, plan_embedders
from surefit._features.images import read_image
from surefit._features.survey import survey
from surefit._options.groups import MediaOptions
from surefit._storage.codec import decode, encode
from surefit._utils.errors import SurefitError, SurefitWarning

TEXTS = ["A dog barks.", "The puppy is yelping.", "Interest rates fell.", None, "", "long " * 900]


def embedded(data, **media):
    columns, rows = data
    embedders = decode(*encode(plan_embedders(columns, MediaOptions(**media))))
    return columns, embed(rows, columns, embedders)


def test_an_ordinary_table_needs_no_embedder():
    (columns, rows), _ = mixed_table()
    assert plan_embedders(columns, MediaOptions()) == ()
    assert embed(rows, columns, ()) is rows


def test_a_model_needs_a_column_and_a_proper_name():
    with pytest.raises(SurefitError, match="no column was read as image"):
        embedded(table(t=("text", TEXTS)), image_model=IMAGE_MODEL)
    with pytest.raises(SurefitError, match="neither a folder nor a name"):
        embedded(table(t=("text", TEXTS)), text_model="./no such folder")


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setattr(pretrained, "find_spec", lambda _: None)
    with pytest.raises(SurefitError, match=r'pip install ".\[text\]"'):
        embedded(table(t=("text", TEXTS)), text_model=TEXT_MODEL)
    with pytest.raises(SurefitError, match=r'pip install ".\[neural\]"'):
        embedded(table(photo=("image", ["a.png"])))


@pytest.fixture(scope="module")
def text_files():
    return files_or_skip(sentences.model_files, TEXT_MODEL)


def test_sentences_of_like_meaning_lie_close_whatever_the_batch(text_files):
    data = embedded(table(t=("text", TEXTS)), text_model=TEXT_MODEL)
    vectors = data[1].blocks["embedding:t"]
    assert vectors[0] @ vectors[1] > 0.4 > 0.15 > vectors[0] @ vectors[2]
    assert np.isnan(vectors[3]).all()
    np.testing.assert_allclose(np.linalg.norm(vectors[[0, 4, 5]], axis=1), 1, rtol=1e-5)
    among_many = table(t=("text", [*map(str, range(12)), TEXTS[1]]))
    again = embedded(among_many, text_model=TEXT_MODEL)[1].blocks["embedding:t"]
    np.testing.assert_array_equal(again[-1], vectors[1])
    (embedder,) = plan_embedders(data[0], MediaOptions(text_model=TEXT_MODEL))
    assert re.fullmatch(f"{TEXT_MODEL}@[0-9a-f]{{40}}", embedder.model)
    assert survey(*data)["has_embeddings"]
    assert "t: embedding 384" in names(fit(data, text="embedding")[0])
    assert "t: embedding 1" not in names(fit(data, text="reduced")[0])


def test_a_folder_serves_as_a_model_until_its_files_change(text_files, tmp_path):
    with pytest.raises(SurefitError, match=r"has no onnx/model\.onnx or model\.onnx"):
        embedded(table(t=("text", TEXTS)), text_model=str(tmp_path))
    (tmp_path / "model.onnx").write_text("not a network")
    (tmp_path / "tokenizer.json").write_bytes(text_files[1].read_bytes())
    columns, rows = table(t=("text", TEXTS[:2]))
    with pytest.raises(SurefitError, match="cannot be run as a sentence model"):
        plan_embedders(columns, MediaOptions(text_model=str(tmp_path)))
    (tmp_path / "model.onnx").unlink()
    (tmp_path / "model.onnx").symlink_to(text_files[0])
    (embedder,) = plan_embedders(columns, MediaOptions(text_model=str(tmp_path)))
    assert embedder.checksum == pretrained.checksum(text_files)
    with pytest.raises(SurefitError, match="not those that this model was fitted with"):
        embed(rows, columns, [dataclasses.replace(embedder, checksum="0" * 64)])


def test_an_unreadable_image_is_named_and_missing(tmp_path):
    images, _ = stripes(2)
    (tmp_path / "torn.png").write_bytes(b"\x89PNG\r\n")
    paths = [*write_images(tmp_path, images), str(tmp_path / "torn.png"), "absent.jpg", None]
    with pytest.warns(SurefitWarning, match=r"2 of 5 images .*torn\.png.*absent\.jpg"):
        data = embedded(table(photo=("image", paths)), image_shape=(16, 16, 1))
    pixels = data[1].blocks["pixels:photo"]
    np.testing.assert_array_equal(pixels[:2, :, :, 0], images)
    assert np.isnan(pixels[2:]).all()
    assert survey(*data)["pixels"] == (16, 16, 1)
    assert fit(data)[1].shape == (5, 8 * 8 + 1)


def test_deep_transparent_and_turned_images_are_read_as_they_look(tmp_path):
    image = pytest.importorskip("PIL.Image", reason="the neural extra is not installed")
    image.fromarray(np.full((4, 4), 100 * 256, np.uint16)).save(tmp_path / "deep.png")
    image.new("RGBA", (4, 4), (0, 0, 0, 0)).save(tmp_path / "clear.png")
    exif = image.Exif()
    exif[0x0112] = 6
    image.new("RGB", (6, 4)).save(tmp_path / "turned.jpg", exif=exif)
    assert read_image(str(tmp_path / "deep.png")).getpixel((0, 0)) == (100, 100, 100)
    assert read_image(str(tmp_path / "clear.png")).getpixel((0, 0)) == (255, 255, 255)
    assert read_image(str(tmp_path / "turned.jpg")).size == (4, 6)


def test_an_image_is_embedded_as_timm_itself_would(tmp_path):
    folder = files_or_skip(backbone.backbone_files, IMAGE_MODEL)[0].parent
    paths = write_images(tmp_path, stripes(2)[0])
    data = embedded(table(photo=("image", paths)), image_model=IMAGE_MODEL)
    import timm

    model = timm.create_model(f"local-dir:{folder}", pretrained=True, num_classes=0).eval()
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    expected = model(prepare(read_image(paths[1]))[None])[0].detach().numpy()
    np.testing.assert_allclose(data[1].blocks["embedding:photo"][1], expected, atol=1e-4)
    assert survey(*data, MediaOptions(image_model=IMAGE_MODEL))["trunk"] == 512 * 7 * 7


@pytest.mark.parametrize("architecture", ["test_vit", "test_efficientnet", "test_convnext"])
def test_other_architectures_in_a_folder_are_split_too(architecture, tmp_path):
    files_or_skip(backbone.backbone_files, IMAGE_MODEL)
    model = backbone.import_timm().create_model(architecture)
    from safetensors.torch import save_file

    save_file(model.state_dict(), tmp_path / "model.safetensors")
    config = {"architecture": architecture, "pretrained_cfg": model.pretrained_cfg}
    (tmp_path / "config.json").write_text(json.dumps(config))
    data = table(photo=("image", write_images(tmp_path, stripes(1)[0])))
    blocks = embedded(data, image_model=str(tmp_path))[1].blocks
    assert np.isfinite(blocks["trunk:photo"]).all()
    assert blocks["embedding:photo"].shape == (1, model.head_hidden_size)
