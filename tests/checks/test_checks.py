import numpy as np
import pytest

from surefit._checks.problems import find_problems, repeats_earlier
from surefit._finding import Finding, abridged
from surefit._schema.columns import Column, Rows, Target

BINARY = Target("y", ("no", "yes"))
NUMBER = Target("y")


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def check(table, target, y, kinds=None, **options):
    """The findings for a dict of arrays, in which strings are categories."""
    columns, values = [], []
    for name, cells in table.items():
        cells = np.asarray(cells)
        if cells.dtype.kind == "U":
            levels, cells = np.unique(cells, return_inverse=True)
            columns.append(Column(name, "category", tuple(levels.tolist())))
        else:
            columns.append(Column(name, (kinds or {}).get(name, "number")))
        values.append(cells.astype(float))
    return find_problems(columns, Rows(np.column_stack(values)), target, y, **options)


def named(findings):
    return [(finding.kind, finding.column) for finding in findings]


@pytest.mark.parametrize(("rows", "share"), [(60, 0.5), (2000, 0.3), (60_000, 0.002)])
def test_a_column_that_gives_the_class_away_is_named(rng, rows, share):
    y = (rng.random(rows) < share).astype(int)
    table = {"noise": rng.normal(size=rows), "recovered": y * rng.lognormal(size=rows)}
    leaks = [f for f in check(table, BINARY, y) if f.kind == "leak"]
    assert named(leaks) == [("leak", "recovered")]
    assert leaks[0].message.startswith('"recovered" alone') and "ignore" in leaks[0].message


def test_a_leak_is_found_despite_a_few_stray_rows(rng):
    y = rng.integers(2, size=1500)
    status = np.where(y ^ (rng.random(1500) < 0.01), "closed", "open")
    assert named(check({"x": rng.normal(size=1500), "s": status}, BINARY, y)) == [("leak", "s")]


def test_a_label_that_fixes_the_class_may_be_a_subject(rng):
    unit = rng.integers(50, size=900)
    table = {"scan": np.char.add("s", unit.astype(str)), "x": rng.normal(size=900)}
    (finding,) = check(table, BINARY, rng.integers(2, size=50)[unit])
    assert finding.kind == "leak" and finding.message.endswith("give it as group.")


def test_many_of_a_kind_are_abridged_without_hiding_others():
    many = [Finding("identifier", f"c{k}", "") for k in range(100)]
    *_, rest, last = abridged([*many, leak := Finding("leak", "x", "")])
    assert rest.message.startswith('And 94 more of this kind: "c6"') and last == leak


def test_a_leak_by_being_missing_says_so(rng):
    y = rng.integers(2, size=500)
    table = {"x": rng.normal(size=500), "left_on": np.where(y, rng.normal(size=500), np.nan)}
    (finding,) = check(table, BINARY, y)
    assert finding.message.startswith('Whether "left_on" is missing')


def test_text_leaks_by_being_missing(rng):
    y = rng.integers(2, size=300)
    notes = np.array([f"left because {i}" if left else None for i, left in enumerate(y)])
    rows = Rows(np.column_stack([np.full(300, np.nan), rng.random(300)]), {"why": notes})
    found = find_problems([Column("why", "text"), Column("x", "number")], rows, BINARY, y)
    assert named(found) == [("leak", "why")]


def test_a_bent_copy_of_a_number_leaks_but_a_strong_measurement_does_not(rng):
    x = rng.normal(size=800)
    table = {"bent": x, "strong": x**2 + rng.normal(size=800) * 0.3}
    assert named(check(table, NUMBER, x**2)) == [("leak", "bent")]


def test_copies_of_rows_are_repeats_and_no_leak(rng):
    x, y = np.tile(rng.normal(size=(2, 60)), 40), np.tile(rng.integers(2, size=60), 40)
    (finding,) = check({"a": x[0], "b": x[1]}, BINARY, y)
    assert finding.kind == "repeats" and "2,340 of 2,400" in finding.message


def test_rows_that_must_coincide_are_not_repeats(rng):
    table = {name: rng.integers(3, size=900) for name in "abc"}
    assert check(table, BINARY, rng.integers(2, size=900)) == ()


@pytest.mark.parametrize(("rows", "width"), [(12, 400), (20, 50), (200, 2000), (3000, 10)])
def test_noise_raises_no_alarm(rng, rows, width):
    table = {f"x{i}": rng.normal(size=rows) for i in range(width)}
    table |= {f"k{i}": rng.integers(40, size=rows) for i in range(10)}
    assert check(table, BINARY, rng.permutation(rows) % 2) == ()
    assert check(table, NUMBER, rng.normal(size=rows)) == ()


@pytest.mark.parametrize("name", ["subject#", "PatientID", "customer_id"])
def test_a_subject_is_known_by_name_until_rows_are_grouped(rng, name):
    table = {name: rng.integers(80, size=400), "x": rng.normal(size=400)}
    y = rng.normal(size=400)
    assert named(check(table, NUMBER, y)) == [("group", name)]
    assert check(table, NUMBER, y, grouped=True) == ()


def test_a_subject_is_known_by_its_behaviour(rng):
    unit = rng.integers(60, size=900)
    height, weight, effect = rng.normal(size=(3, 60))[:, unit]
    table = {"height": height, "k": unit, "weight": weight, "x": rng.normal(size=900)}
    y = effect + 0.5 * rng.normal(size=900)
    assert named(check(table, NUMBER, y)) == [("group", "k")]


def test_a_time_is_named_until_rows_are_ordered(rng):
    table = {name: rng.integers(9000, size=200) for name in ("date_of_birth", "seen", "wait_time")}
    kinds, y = {"date_of_birth": "date", "seen": "date"}, rng.normal(size=200)
    assert named(check(table, NUMBER, y, kinds)) == [("time", "seen")]
    assert check(table, NUMBER, y, kinds, ordered=True) == ()
    assert named(check({"Week": np.arange(200), "x": y}, None, None)) == [("time", "Week")]


def test_rare_classes_are_counted(rng):
    y = np.repeat([0, 1, 2], [75, 75, 1])
    (finding,) = check({"x": rng.normal(size=151)}, Target("y", ("a", "b", "c")), y)
    assert finding.kind == "rare_class" and '"c" has 1' in finding.message


@pytest.mark.parametrize(
    ("common", "rare", "alike"),
    [
        ("London", "london", True),
        ("New York", "new-york", True),
        ("Zürich", "Zurich", True),
        ("female", "femlae", True),
        ("Married", "Maried", True),
        ("separated", "seperated", True),
        ("INLAND", "ISLAND", False),
        ("Ireland", "Iceland", False),
        ("female", "male", False),
        ("A+", "A-", False),
        (">50K", "<=50K", False),
        ("Region 11", "Region 12", False),
        ("Type A", "Type B", False),
    ],
)
def test_misspellings(rng, common, rare, alike):
    table = {"c": np.repeat([common, "other", rare], [60, 38, 2]), "x": rng.normal(size=100)}
    found = check(table, None, None)
    assert named(found) == [("misspelling", "c")] * alike
    assert all(f'"{rare}" (2 rows)' in finding.message for finding in found)


def test_repeats_earlier_agrees_with_a_set_of_tuples(rng):
    values = rng.choice([0.0, -0.0, 1.0, 2.0, 1e-300, np.nan, -np.nan], size=(3000, 5))
    texts = rng.choice(np.array(["a", "b", None]), size=3000)
    rows = Rows(values, {"t": texts})
    keys = [(*np.nan_to_num(row, nan=9).tolist(), t) for row, t in zip(values, texts, strict=True)]
    earlier = set(keys[:2000])
    expected = [key in earlier for key in keys[2000:]]
    assert 50 < sum(expected) < 950
    assert (
        repeats_earlier(rows.take(slice(2000, None)), rows.take(slice(2000))).tolist() == expected
    )


def test_a_table_with_no_columns_has_no_findings():
    assert find_problems((), Rows(np.zeros((30, 0))), NUMBER, np.arange(30.0)) == ()
