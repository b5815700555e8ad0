"""The settings that every method takes besides its own: they shape its features and its target."""

import dataclasses

from surefit.features.recipe import Recipe
from surefit.methods.settings import Choice, Range, Setting, Settings
from surefit.methods.shape import ProblemShape

PREPROCESSING: dict[str, Setting] = {
    "numbers": Choice(("standard", "robust", "quantile", "imputed"), "How numbers are scaled."),
    "categories": Choice(("onehot", "target"), "How categories are coded."),
    "codes": Choice((False, True), "Add target and frequency coding of categories and codes."),
    "pairs": Range(0, 0, 30, "Pairs of categories to code together.", whole=True),
    "arithmetic": Range(0, 0, 40, "Sums, differences, products and ratios to add.", whole=True),
    "basis": Choice(("none", "spline", "polynomial"), "A basis to expand numbers in."),
    "pca": Range(0, 0, 100, "Principal components to keep; 0 for none.", whole=True),
    "select": Range(0, 0, 500, "Most features to keep; 0 for all.", whole=True),
    "text": Choice(("reduced", "embedding"), "How text is coded, in place of the method's way."),
    "target_transform": Choice(("none", "log", "sqrt"), "The scale on which a target is learnt."),
}


def adjusted(recipe: Recipe, settings: Settings, own_settings: Settings) -> Recipe:
    """The method's recipe with the candidate's changes. A method's own setting keeps its name."""
    changes = {
        field.name: settings[field.name]
        for field in dataclasses.fields(Recipe)
        if field.name in PREPROCESSING and field.name in settings and field.name not in own_settings
    }
    return dataclasses.replace(recipe, **changes)


def worth_searching(recipe: Recipe, shape: ProblemShape) -> dict[str, Setting]:
    """The changes to a recipe that may pay on this table. Each default leaves the recipe be."""
    coded = shape.coded
    values: dict[str, tuple[object, ...]] = {}
    if shape.numbers and recipe.numbers in ("standard", "robust", "quantile"):
        values["numbers"] = (recipe.numbers, "standard", "robust", "quantile")
    if shape.codes or shape.most_levels > 10:
        values["codes"] = (recipe.codes, True, False)
    if coded > 1:
        values["pairs"] = (recipe.pairs, min(20, coded * (coded - 1) // 2))
    if 1 < shape.numbers <= 200 and recipe.numbers == "raw":
        values["arithmetic"] = (recipe.arithmetic, min(30, 2 * shape.numbers))
    if shape.width > max(100, shape.rows / 2):
        values["select"] = (recipe.select, 20, 80)
    if shape.has_embeddings:
        values["text"] = (recipe.text, "embedding")
    if shape.target_nonnegative and shape.target_skew > 0.7:
        values["target_transform"] = ("none", "sqrt", "log")
    return {
        name: Choice(tuple(dict.fromkeys(options)), PREPROCESSING[name].help)
        for name, options in values.items()
    }
