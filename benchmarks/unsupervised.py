"""The figures in docs/without-a-target.md.

    python benchmarks/unsupervised.py [--runs 20] [--data FOLDER] [PART ...]

The parts are clusters, penguins, anomalies and novelty. The folder holds the real tables.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.ensemble import IsolationForest
from sklearn.metrics import adjusted_rand_score, roc_auc_score
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import scale

import surefit


def shape(rng):
    return rng.integers(150, 601), rng.integers(2, 9)


def planted(rng, apart):
    """2 to 6 unit Gaussians of unequal shares, the nearest two `apart`, in arbitrary units."""
    (rows, width), k = shape(rng), rng.integers(2, 7)
    while True:
        centres = rng.normal(size=(k, width))
        gaps = np.linalg.norm(centres[:, None] - centres, axis=2)[np.triu_indices(k, 1)]
        if gaps.max() < 4 * gaps.min():
            break
    shares = rng.uniform(1, 2, k)
    labels = rng.choice(k, rows, p=shares / shares.sum())
    x = centres[labels] * apart / gaps.min() + rng.normal(size=(rows, width))
    return pl.DataFrame(x * rng.lognormal(size=width)), k


def gaussian(rng):
    rows, width = shape(rng)
    return pl.DataFrame(rng.normal(size=(rows, width)) @ rng.normal(size=(width, width))), 1


def uniform(rng):
    return pl.DataFrame(rng.random(shape(rng))), 1


def with_categories(table, k, rng):
    """And a category and a small count, which have nothing to do with the rest."""
    rows = len(table)
    return table.with_columns(kind=rng.choice(list("abc"), rows), visits=rng.poisson(1, rows)), k


TABLES = {
    "2 to 6 clusters, 8 standard deviations apart": lambda rng: planted(rng, 8),
    "the same, 6 apart": lambda rng: planted(rng, 6),
    "the same, 4 apart": lambda rng: planted(rng, 4),
    "8 apart, with an unrelated category and count": lambda rng: with_categories(
        *planted(rng, 8), rng
    ),
    "one Gaussian cloud": gaussian,
    "one uniform cloud": uniform,
    "one Gaussian cloud, with a category and count": lambda rng: with_categories(
        *gaussian(rng), rng
    ),
}


def clusters(runs, _):
    for name, make in TABLES.items():
        tables = (make(np.random.default_rng(seed)) for seed in range(runs))
        excess = np.array([surefit.cluster(table).k - k for table, k in tables])
        print(f"{name}: right in {(excess == 0).sum()} of {runs}, too many in {(excess > 0).sum()}")


def penguins(_, data):
    table = pl.read_csv(data / "penguins.csv", null_values="NA").drop_nulls("body_mass_g")
    measured, species = table[:, 2:6], table["species"]
    found = [surefit.cluster(measured, 3, seed=seed) for seed in range(10)]
    scores = [round(adjusted_rand_score(species, each.labels), 3) for each in found]
    print("penguins, by seed:", scores, {each.method for each in found})
    for peer in (
        KMeans(3, n_init=10, random_state=0),
        AgglomerativeClustering(3),
        GaussianMixture(3, n_init=10, random_state=0),
    ):
        labels = peer.fit_predict(scale(measured.to_numpy()))
        print(f"  {type(peer).__name__}: {adjusted_rand_score(species, labels):.3f}")


def anomalies(runs, data):
    adult, flagged = surefit.read(data / "adult.csv.gz"), []
    for seed in range(5 * runs):
        rows = adult.sample(4000, shuffle=True, seed=seed)
        p = surefit.anomalies(rows[:2000]).p_value(rows[2000:])
        flagged.append([np.mean(p <= 0.01), np.mean(p <= 0.05)])
    means, errors = np.mean(flagged, axis=0), np.std(flagged, axis=0) / np.sqrt(len(flagged))
    print(f"adult, flagged at 1% and 5%: {means.round(4)}, standard errors {errors.round(4)}")
    for file in ("mammography.csv.gz", "satimage.csv.gz", "segment.csv", "vehicle.csv"):
        table = surefit.read(data / file).sample(fraction=1, shuffle=True, seed=0)
        x, y, areas = table[:, :-1], table[:, -1].to_numpy(), []
        labels, counts = np.unique(y, return_counts=True)
        is_first = np.arange(len(y)) % 2 == 0
        for label in labels[counts < len(y) / 2]:
            usual, new = x.filter(is_first & (y != label)), x.filter(~is_first)
            forest = IsolationForest(random_state=0).fit(usual.to_numpy())
            scores = surefit.anomalies(usual).score(new), -forest.score_samples(new.to_numpy())
            areas.append([roc_auc_score(y[~is_first] == label, each) for each in scores])
        print(f"{file}, AUC for an unseen class, and a forest's:", np.mean(areas, axis=0).round(3))


def novelty(_, data):
    from surefit._pipeline import record
    from surefit._storage.codec import encode

    seconds, fit_novelty = [], record.fit_novelty

    def timed(*arguments):
        started = time.process_time()
        fitted = fit_novelty(*arguments)
        seconds.append(time.process_time() - started)
        return fitted

    record.fit_novelty = timed
    for file in ("iris.csv", "adult.csv.gz", "mnist_5k.csv.gz"):
        table = surefit.read(data / file).sample(fraction=1, shuffle=True, seed=0)
        cut = min(len(table) * 3 // 4, 10_000)
        model = surefit.fit(table[:cut], table.columns[-1], methods=["lda"], trials=1, jobs=1)
        size = sum(blob.nbytes for blob in encode(model._run.novelty)[1])
        flagged = np.mean(model.novelty(table[cut:]) <= 0.05)
        print(f"{file}: {seconds[-1]:.3f} s, {size:,} bytes; {flagged:.1%} flagged at 5%")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (clusters, penguins, anomalies, novelty)}
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared" / "data")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", surefit.SurefitWarning)
    for name in arguments.parts:
        parts[name](arguments.runs, arguments.data)
