import numpy as np
import pytest

import surefit


def test_a_category_is_coded_one_way_only():
    rng = np.random.default_rng(0)
    some, many = rng.integers(40, size=2000), rng.integers(130, size=2000)
    table = {"some": [f"s{n}" for n in some], "many": [f"m{n}" for n in many]}
    table["y"] = some % 4 + many % 2 + rng.normal(size=2000) / 2
    model = surefit.fit(table, "y", methods=["linear"], trials=1, jobs=1, folds=2, group=False)
    own = model.coefficients.filter(column="some")
    effects = dict(own.select("term", "coefficient").rows())
    assert set(effects) == {f"some = s{n}" for n in range(40)}
    assert effects["some = s3"] - effects["some = s0"] == pytest.approx(3, abs=0.4)
    terms = model.coefficients.filter(column="many")["term"]
    assert len(terms) > 0
    assert not terms.str.contains(" = ").any()
