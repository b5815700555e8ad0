import numpy as np
import pytest
from feature_tables import fit, mixed_table, numbers, table
from scipy.ndimage import gaussian_filter
from sklearn.datasets import load_digits

from surefit._features.survey import survey
from surefit._options.fields import build_groups
from surefit._options.groups import MediaOptions
from surefit._utils.errors import SurefitError


def blurred(*shape):
    noise = np.random.default_rng(0).normal(size=(100, *shape))
    return gaussian_filter(noise, (0, *[1.5] * len(shape))).reshape(100, -1)


@pytest.mark.parametrize("name", ["pixel{index}", "p{number}", "{down}x{across}"])
def test_a_square_is_recognised_and_rebuilt_though_its_blank_edges_were_left_out(name):
    images = blurred(12, 12).reshape(100, 12, 12).clip(0)
    images[:, 0], images[:, :, 0] = 0, 0
    cells = {
        name.format(index=12 * i + j, number=12 * i + j + 1, down=i + 1, across=j + 1): images[
            :, i, j
        ]
        for i in range(1, 12)
        for j in range(1, 12)
    }
    data = table(age=np.arange(100), **cells)
    assert survey(*data)["pixels"] == (12, 12, 1)
    rebuilt = fit(data, pixels=(12, 12, 1))[1].reshape(100, 12, 12)
    assert any(np.array_equal(rebuilt, np.roll(images, -shift, (1, 2))) for shift in (0, 1))


def test_real_digits_are_an_image():
    digits = load_digits()
    data = table(**dict(zip(digits.feature_names, digits.data.T, strict=True)))
    assert survey(*data)["pixels"] == (8, 8, 1)


def test_noise_and_spectra_are_not_images():
    noise = np.random.default_rng(0).normal(size=(100, 100))
    for x in (noise, blurred(100), noise.cumsum(axis=1), noise + 3 * noise[:, :1]):
        assert survey(*numbers(x))["pixels"] == ()


def test_any_shape_can_be_given_and_a_wrong_one_is_explained():
    data = numbers(blurred(4, 6, 3))
    (media,) = build_groups([MediaOptions], {"image_shape": "4x6x3"})
    assert survey(*data, media)["pixels"] == (4, 6, 3)
    np.testing.assert_array_equal(fit(data, pixels=(4, 6, 3))[1], data[1].values)
    with pytest.raises(SurefitError, match=r"5x5x1 has 25 values, but the table has 72"):
        survey(*data, *build_groups([MediaOptions], {"image_shape": (5, 5)}))
    with pytest.raises(SurefitError, match="28x28"):
        build_groups([MediaOptions], {"image_shape": "big"})


def test_the_survey_counts_an_ordinary_table():
    data, y = mixed_table()
    found = survey(*data)
    assert 0.7 < found.pop("width") / fit(data, y, 3)[1].shape[1] < 1.3
    assert found == {
        "columns": 9,
        "numbers": 4,
        "categories": 2,
        "dates": 2,
        "texts": 1,
        "text_length": 17,
        "images": 0,
        "codes": 2,
        "families": 0,
        "most_levels": 60,
        "has_missing": True,
        "has_embeddings": False,
        "pixels": (),
    }
