"""A model that is updated batch by batch, beside its first fit and a refit on all the rows.

python benchmarks/updating.py DATA_FOLDER/adult.csv.gz income --methods linear lightgbm
"""

import argparse
import warnings

import surefit


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("target")
    parser.add_argument(
        "--methods", nargs="+", default=["linear", "naive_bayes", "lightgbm", "mlp"]
    )
    parser.add_argument("--first", type=int, default=1000, help="rows of the first fit")
    parser.add_argument("--batch", type=int, default=500)
    parser.add_argument("--batches", type=int, default=10)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    table = surefit.read(given.data).sample(fraction=1, shuffle=True, seed=0)
    seen = given.first + given.batch * given.batches
    fresh = table[seen:][:10_000]
    options = {"jobs": 1, "folds": 3, "group": False, "order_by": False, "protocol": "refit"}
    for method in given.methods:
        first = surefit.fit(table[: given.first], given.target, methods=method, trials=1, **options)
        model = first
        for batch in table[given.first : seen].iter_slices(given.batch):
            model = model.update(batch)
        whole = surefit.fit(table[:seen], given.target, methods=method, trials=1, **options)
        metric = model.risk.metric
        before, after, best = (m.evaluate(fresh)[metric].estimate for m in (first, model, whole))
        print(
            f"{method:12} {metric}: first {before:.4g}, updated {after:.4g}, all rows {best:.4g}; "
            f"running {model.risk.estimate:.4g} ({model.risk.low:.4g} to {model.risk.high:.4g})",
            flush=True,
        )
    print(model)


if __name__ == "__main__":
    main()
