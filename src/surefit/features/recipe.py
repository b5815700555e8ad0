"""What a method asks of the features, and what it is told about them."""

from typing import Literal

from surefit.codec import storable


@storable("recipe", eq=True)
class Recipe:
    """How to turn rows into a matrix."""

    # "raw" keeps NaN; the others impute, and add an indicator where training rows had gaps.
    numbers: Literal["raw", "imputed", "standard", "robust", "quantile"] = "standard"
    # "native" gives codes 0..levels-1, and NaN for missing, rare or unseen levels. "onehot" turns
    # to target coding where levels are too many. "target" is cross-fitted.
    categories: Literal["native", "onehot", "target"] = "onehot"
    # Also give the target and frequency coding of categories, and of numbers that look like codes.
    codes: bool = False
    # Most pairs of categories or codes whose combination is target and frequency coded.
    pairs: int = 0
    # Most sums, differences, products and ratios of two numbers to add.
    arithmetic: int = 0
    basis: Literal["none", "polynomial", "spline"] = "none"
    degree: int = 2
    # Principal components to keep, and most features to keep; 0 leaves all as they are.
    pca: int = 0
    select: int = 0
    # "sparse" (TF-IDF) and "counts" make the matrix CSR when there is text; the others are dense.
    text: Literal["reduced", "sparse", "counts", "embedding"] = "reduced"
    single_precision: bool = False
    # Height, width and channels: the matrix is then the pixels of that image and nothing else.
    pixels: tuple[int, ...] = ()
    # With `pixels`: what a pretrained model's last block takes in, in place of the pixels.
    trunk: bool = False


@storable("feature", eq=True)
class Feature:
    """One column of the matrix.

    `sources` are the positions of the table's columns that it comes from. Where `linear` is true,
    it equals (x - center) / scale for the quantity x that `name` describes, in the user's units.
    `increasing` says that it never falls as its one source column, a number or date, rises.
    """

    name: str
    sources: tuple[int, ...]
    # A "binary" feature is exactly 0 or 1 in the training rows.
    kind: Literal["number", "binary", "category", "count"] = "number"
    # For the kind "category": each code's position in the source column's levels.
    levels: tuple[int, ...] = ()
    linear: bool = True
    center: float = 0.0
    scale: float = 1.0
    increasing: bool = False
    # How many features are multiplied in it, under a polynomial basis.
    degree: int = 1
