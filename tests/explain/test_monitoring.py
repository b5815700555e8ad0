import json

import numpy as np
import polars as pl
import pytest
from explained_models import ODD_NAME, known_model, known_table, media_model, media_table, quick_fit

import surefit
from surefit._explain.drift import column_drifts
from surefit._record.reference import summarise_reference
from surefit._schema.columns import Column, Rows


def flipped(rng, rows, error):
    """Rows on which the best rule has this error rate."""
    side = rng.integers(0, 2, rows)
    return {"x": side + rng.random(rows) / 2, "y": side ^ (rng.random(rows) < error)}


@pytest.fixture(scope="module")
def tested_on_500():
    """Each model has its own test rows, and so its own stated interval."""
    rng = np.random.default_rng(0)
    return [
        quick_fit(flipped(rng, 300, 0.1), "tree", test=flipped(rng, 500, 0.1), metric=metric)
        for metric in ["error", "log_loss"] * 8
    ]


def test_unchanged_streams_seldom_raise_an_alarm(tested_on_500):
    rng = np.random.default_rng(1)
    found = [model.monitor(flipped(rng, 5000, 0.1)) for model in tested_on_500 * 5]
    assert np.mean([each.alarm for each in found]) <= 0.05
    assert not any(each.drifted for each in found)


@pytest.mark.parametrize("quiet", [0, 2000])
def test_a_doubled_error_rate_is_caught_within_700_rows(tested_on_500, quiet):
    rng = np.random.default_rng(2)
    rates = np.repeat([0.1, 0.2], [quiet, 3000])
    found = [model.monitor(flipped(rng, len(rates), rates)) for model in tested_on_500 * 2]
    assert np.median([(each.loss.alarm_row or np.inf) - quiet for each in found]) <= 700


@pytest.mark.parametrize(("trained", "batch"), [(60, 8), (60, 2000), (1000, 30), (1000, 300)])
def test_unchanged_columns_of_every_kind_seldom_drift(trained, batch):
    columns = (
        *(Column(name, "number") for name in ("smooth", "mostly zero", "gaps")),
        *(Column(name, "category") for name in ("few", "many")),
    )
    rng = np.random.default_rng(0)

    def rows(count):
        normal, uniform = rng.normal(size=(2, count)), rng.random((2, count))
        numbers = [
            normal[0],
            uniform[0] * (uniform[0] > 0.97),
            np.where(uniform[1] < 0.3, np.nan, normal[1]),
        ]
        return Rows(
            np.column_stack([*numbers, rng.geometric(0.6, count), rng.integers(0, 400, count)])
        )

    alarms = 0
    for _ in range(40):
        reference = summarise_reference(columns, rows(trained), rng.dirichlet([1] * 4, 50))
        found, predictions = column_drifts(
            reference, columns, rows(batch), rng.dirichlet([1] * 4, batch)
        )
        alarms += any(shift.drifted for shift in (*found, predictions))
    assert alarms <= 2


def test_shifted_columns_and_predictions_are_named():
    model, rows = known_model("binary", "linear"), known_table("binary", 400, seed=1).drop("y")
    quiet = model.monitor(rows)
    assert (quiet.drifted, quiet.alarm, quiet.predictions.drifted, quiet.unseen) == (
        [],
        None,
        False,
        {},
    )
    changed = rows.with_columns(
        pl.col("big") + 15,
        pl.when(pl.col("small") > 0).then("noise"),
        pl.col(ODD_NAME).replace("a", "[new] $"),
    )
    with pytest.warns(surefit.SurefitWarning, match="not seen in training"):
        found = model.monitor(changed)
    assert set(found.drifted) == {"big", "noise", ODD_NAME}
    assert found.predictions.drifted
    assert found.to_dict()["unseen"][ODD_NAME] == {
        "rows": (rows[ODD_NAME] == "a").sum(),
        "examples": ["[new] $"],
    }
    assert f'"{ODD_NAME}" in' in str(found)
    assert "0% missing before" in str(found)


def test_a_trivial_shift_in_a_large_batch_stays_quiet():
    rng = np.random.default_rng(0)
    columns = (Column("x", "number"),)
    old, new = rng.normal(size=(40_000, 1)), rng.normal(0.1, size=(40_000, 1))
    (shift,), _ = column_drifts(
        summarise_reference(columns, Rows(old), old), columns, Rows(new), new
    )
    assert shift.p_value < 1e-10
    # For a normal shifted by d, the index is d squared, less a little for the binning.
    assert shift.psi == pytest.approx(0.01, rel=0.3)
    assert not shift.drifted


def test_a_rare_value_below_a_common_one_is_watched():
    columns, outputs = (Column("x", "number"),), np.zeros((1000, 1))
    old, new = (Rows(1.0 * (np.arange(1000) >= zeros)[:, np.newaxis]) for zeros in (30, 300))
    assert column_drifts(summarise_reference(columns, old, outputs), columns, new, outputs)[0][
        0
    ].drifted


def test_rounding_in_the_last_digits_is_no_drift():
    columns, values = (Column("x", "number"),), np.tile([0.1, 0.3, 0.7], 200)[:, np.newaxis]
    reference = summarise_reference(columns, Rows(values.astype(np.float32).astype(float)), values)
    (shift,), predictions = column_drifts(reference, columns, Rows(values), values * (1 + 1e-12))
    assert shift.psi == predictions.psi == 0


def test_text_drifts_by_its_length():
    rows = media_table().drop("y")
    assert media_model().monitor(rows.with_columns(pl.col("note") + " and more")).drifted == [
        "note"
    ]


def test_a_state_file_makes_batches_one_stream(tested_on_500, tmp_path):
    model, state = tested_on_500[0], tmp_path / "state.json"
    rows = pl.DataFrame(flipped(np.random.default_rng(3), 1500, 0.2))
    found = [
        model.monitor(batch, state)
        for batch in (rows[:15], rows[15:60], *rows[60:].iter_slices(250))
    ]
    whole = model.monitor(rows)
    assert (found[0].alarm, found[-1].alarm) == (False, True)
    assert found[-1].loss.alarm_row == whole.loss.alarm_row
    assert found[-1].loss.estimate_so_far == pytest.approx(whole.loss.estimate)
    assert "still stands" in str(model.monitor(rows.drop("y"), state))


def test_rows_that_were_counted_are_refused_and_the_state_is_kept(tested_on_500, tmp_path):
    model, state = tested_on_500[0], tmp_path / "state.json"
    rows = pl.DataFrame(flipped(np.random.default_rng(3), 300, 0.1))
    model.monitor(rows[:200].drop("y"), state)
    model.monitor(rows[:200], state)
    before = state.read_bytes()
    rows[:200].reverse().with_columns(extra=1).write_csv(tmp_path / "again.csv")
    for again, message in ((tmp_path / "again.csv", "as batch 1"), (rows, "The first 200 of")):
        with pytest.raises(surefit.SurefitError, match=message):
            model.monitor(again, state)
    with pytest.raises(surefit.SurefitError, match="another model"):
        tested_on_500[2].monitor(rows[200:], state)
    assert state.read_bytes() == before
    model.save(tmp_path / "model.surefit")
    assert (
        surefit.load(tmp_path / "model.surefit").monitor(rows[200:], state).loss.rows_so_far == 300
    )


@pytest.mark.parametrize("content", ["x,y\n1,2\n", "[]", '{"format": "surefit monitor state 1"}'])
def test_a_file_that_is_no_state_is_left_alone(tested_on_500, tmp_path, content):
    (state := tmp_path / "precious.csv").write_text(content)
    rows = flipped(np.random.default_rng(0), 50, 0.1)
    with pytest.raises(surefit.SurefitError, match="not a monitor's state"):
        tested_on_500[0].monitor(rows, state)
    assert state.read_text() == content
    with pytest.raises(surefit.SurefitError, match=r"Cannot write.*has not been counted"):
        tested_on_500[0].monitor(rows, tmp_path / "absent" / "state.json")


def test_a_file_sorted_by_label_raises_no_false_alarm():
    rng = np.random.default_rng(0)
    rare = lambda rows: {"x": rng.random(rows), "y": rng.random(rows) < 0.1}  # noqa: E731
    model = quick_fit(rare(2000), "linear")
    found = model.monitor(pl.DataFrame(rare(1000)).sort("y", descending=True))
    assert found.alarm is False
    assert "random order" in str(found)


def test_a_model_that_stated_no_error_at_all_is_still_watched_for_drift():
    table = pl.DataFrame({"x": [0, 1] * 50, "y": [2.0, 4.0] * 50})
    model = quick_fit(table, "tree", task="regression")
    with pytest.warns(surefit.SurefitWarning, match="cannot be tested"):
        found = model.monitor(table.filter(x=1))
    assert (found.alarm, found.drifted) == (None, ["x"])


def test_missing_labels_are_pointed_out():
    rows = known_table("binary", 100, seed=1).with_columns(pl.when(pl.col("noise") > 0).then("y"))
    found = known_model("binary", "linear").monitor(rows)
    assert found.loss.rows == rows["y"].count()
    assert "sooner than good ones" in str(found)


@pytest.mark.parametrize(
    ("task", "options", "watched"),
    [
        ("regression", {"metric": "r2"}, "rmse"),
        ("regression", {"metric": "mae", "weight": "w"}, "mae"),
        ("binary", {"metric": "auc"}, "brier"),
        ("multiclass", {"metric": "balanced_error"}, "error"),
        ("binary", {"costs": {"yes": {"yes": -2, "no": 3}, "no": {"yes": 1}}}, "cost"),
    ],
)
def test_every_kind_of_metric_is_watched_on_a_loss_per_row(task, options, watched):
    table, new = (
        known_table(task, 1000, seed).with_columns(w=1 + pl.int_range(1000) % 3) for seed in (0, 1)
    )
    model = quick_fit(table, "linear", **options)
    quiet, broken = model.monitor(new), model.monitor(new.with_columns(pl.col("y").reverse()))
    assert (quiet.alarm, broken.alarm) == (False, True)
    assert (quiet.loss.metric, quiet.loss.limit) == (watched, model.risks[watched].high)
    assert quiet.loss.estimate == pytest.approx(model.evaluate(new)[watched].estimate)
    assert json.loads(json.dumps(broken.to_dict(), allow_nan=False))["alarm"] is True


@pytest.mark.parametrize("rows", [1, 4, 5, 12, 1000])
def test_the_reference_holds_no_value_of_one_row(rows):
    values = np.random.default_rng(0).lognormal(size=(rows, 1))
    reference = summarise_reference((Column("x", "number"),), Rows(values), values)
    sizes = reference.magnitudes
    kept = [reference.columns.marks, reference.outputs.marks, sizes.usual, sizes.least, sizes.most]
    assert not np.isclose(values, np.concatenate(kept, axis=None), rtol=2e-7, atol=0).any()


def visits(rng, groups, first=0, spread=1.0):
    """Twenty rows for each subject, who has a size and an error of their own."""
    size, own = np.repeat(rng.normal(size=(2, groups)), 20, axis=1)
    x, subject = rng.normal(size=len(own)), first + np.arange(len(own)) // 20
    return pl.DataFrame({"subject": subject, "size": size, "x": x, "y": x + spread * own})


@pytest.fixture(scope="module")
def by_subject():
    rng = np.random.default_rng(0)
    return quick_fit(visits(rng, 60), "linear", group="subject", test=visits(rng, 9000, 60)[::20])


def test_grouped_rows_seldom_raise_an_alarm_or_drift(by_subject):
    rng = np.random.default_rng(1)
    batches = [visits(rng, 40) for _ in range(40)]
    found = [by_subject.monitor(batch) for batch in batches]
    assert sum(each.alarm for each in found) <= 2
    assert sum(bool(each.drifted) for each in found) <= 1
    unaware = [by_subject.monitor(batch.drop("subject")) for batch in batches]
    assert sum(each.alarm for each in unaware) >= 5
    assert "lack the group column" in str(unaware[0])
    worse = by_subject.monitor(visits(rng, 60, spread=2).with_columns(pl.col("size") + 2))
    assert (worse.alarm, worse.drifted, worse.loss.rows_so_far) == (True, ["size"], 1200)
    assert worse.loss.alarm_row % 20 == 0


def test_a_group_that_comes_back_is_no_new_evidence(by_subject, tmp_path):
    rng = np.random.default_rng(2)
    hard = visits(rng, 2).with_columns(y=pl.col("x") + 3)
    for week in range(8):
        rows = hard.with_columns(pl.col("x", "y") + week / 100)
        same = by_subject.monitor(rows, tmp_path / "same.json")
        others = rows.with_columns(pl.col("subject") + 2 * week)
        new = by_subject.monitor(others, tmp_path / "new.json")
    assert (same.alarm, new.alarm, same.loss.rows_so_far) == (False, True, 320)
