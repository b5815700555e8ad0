"""Kernels named by a formula, and the string kernel."""

import json

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from kernel_folds import smooth_fold, train
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import pairwise

import surefit
from surefit.cli.main import main


def test_a_formula_equals_scikit_learns_kernels():
    data = smooth_fold()

    def gram(x):
        gaussian = pairwise.rbf_kernel(x, data.x, gamma=0.3)
        return (gaussian + 0.5 * x @ data.x.T) * pairwise.laplacian_kernel(x, data.x, gamma=0.3)

    formula = "(gaussian + 0.5 * linear) * manhattan"
    path = train("kernel_ridge", data, kernel=formula, gamma=0.3, penalty=(0.1,))
    reference = KernelRidge(0.1, kernel="precomputed").fit(gram(data.x), data.y - data.y.mean())
    expected = reference.predict(gram(data.x_valid)) + data.y.mean()
    np.testing.assert_allclose(path.predictions[0, :, 0], expected, atol=1e-8)


@pytest.mark.parametrize(
    "formula",
    [
        *(
            "gausian + linear",
            "gaussian - linear",
            "-1 * linear",
            "2",
            "print(1)",
            "linear +",
            "\0",
            3,
        ),
        *("tanh + linear", "linear + " * 50 + "linear", "1e999 * linear"),
    ],
)
def test_a_bad_formula_is_refused_before_reading(formula):
    with pytest.raises(surefit.SurefitError, match='"kernel" of "svm" cannot be'):
        surefit.fit("absent.csv", "y", methods={"svm": {"kernel": formula}})


def test_the_string_kernel_from_the_command_line(tmp_path):
    rng = np.random.default_rng(0)
    strands = ["".join(rng.choice(list("acgt"), 30)) for _ in range(150)]
    y = np.array([strand.count("ga") for strand in strands]) + 0.1 * rng.normal(size=150)
    pl.DataFrame({"dna": strands, "y": y}).write_csv(data := tmp_path / "dna.csv")
    methods = json.dumps({"kernel_ridge": {"kernel": "2*string", "penalty": 0.1}})
    flags = [
        "-t",
        "y",
        "--types",
        '{"dna": "text"}',
        "--choose",
        "best",
        "--trials",
        "1",
        "--jobs",
        "1",
        "--folds",
        "2",
    ]
    output = str(tmp_path / "m.surefit")
    result = CliRunner().invoke(
        main, ["fit", str(data), *flags, "--methods", methods, "-o", output]
    )
    assert result.exit_code == 0, result.output
    model = surefit.load(output)

    seen = np.delete(np.arange(150), model.test_rows)
    padded = [f" {strand} " for strand in strands]
    counter = CountVectorizer(analyzer="char", ngram_range=(2, 4), min_df=5)
    counts = counter.fit([padded[i] for i in seen]).transform(padded)
    gram, mean = 2 * pairwise.cosine_similarity(counts, counts[seen]), y[seen].mean()
    reference = KernelRidge(0.1, kernel="precomputed").fit(gram[seen], y[seen] - mean)
    rows = model.test_rows
    predicted = model.predict({"dna": [strands[i] for i in rows]})
    np.testing.assert_allclose(predicted, reference.predict(gram[rows]) + mean, atol=1e-6)


def test_the_string_kernel_needs_text():
    with pytest.raises(surefit.SurefitError, match="needs a column of text"):
        train("svm", smooth_fold(), kernel="string + linear")
