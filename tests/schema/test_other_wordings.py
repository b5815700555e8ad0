"""Totals, dates, units and limits in the other words that people have for them."""

import datetime

import pytest

import surefit
from surefit._schema.table import load_table
from surefit._schema.targets import infer_target

pytestmark = pytest.mark.filterwarnings("ignore::surefit.SurefitWarning")

SALES = [97, 143, 61, 208, 35, 177]


def read(folder, lines):
    (folder / "t.csv").write_text("\n".join(lines), encoding="utf-8")
    return surefit.read(folder / "t.csv")


@pytest.mark.parametrize(
    "label", ["Razem", "Yhteensä", "Summa", "Всего", "합계", "Insgesamt", "Total général", "All"]
)
def test_totals_are_left_out(label, tmp_path):
    shops = [f"shop {i},{amount}" for i, amount in enumerate(SALES)]
    group = [*shops, f"{label},{sum(SALES)}"]
    assert read(tmp_path, ["shop,sales", *group])["sales"].to_list() == SALES
    areas = [f"{area},{row}" for area in ("North", "South") for row in group]
    assert read(tmp_path, ["area,shop,sales", *areas])["sales"].to_list() == 2 * SALES


def test_all_is_a_level_where_it_holds_no_sum(tmp_path):
    rows = [f"{('Kids', 'Adults', 'All')[i % 3]},{amount}" for i, amount in enumerate(SALES)]
    assert read(tmp_path, ["audience,sales", *rows])["sales"].to_list() == SALES


@pytest.mark.parametrize("name", ["joined", "Hired", "expiry", "last_login", "MemberSince"])
def test_day_numbers_under_an_event_are_dates(name):
    assert surefit.read({name: [45345, 44001]})[name][0] == datetime.date(2024, 2, 23)
    assert surefit.read({name: [45345, 3]})[name][0] == 45345


@pytest.mark.parametrize("name", ["Geburtstag", "date_de_naissance", "data di nascita"])
def test_births_are_past(name):
    assert surefit.read({name: ["13.05.61"]})[name][0].year == 1961


def test_areas_typed_without_a_superscript():
    areas = surefit.read({"area": ["85 m2", "120m²", "1000 ft2"]})["area"]
    assert areas.to_list() == pytest.approx([85, 120, 92.90304])


@pytest.mark.parametrize("word", ["<LOD", "< LOQ", "ND", "BDL"])
def test_a_limit_without_a_number_leaves_the_rest_numbers(word):
    lead = surefit.read({"lead": [word] * 6 + ["0.7", "1.2", "3.4", "5.5", "0.9", "2.1"]})["lead"]
    assert lead.to_list() == [None] * 6 + [0.7, 1.2, 3.4, 5.5, 0.9, 2.1]


def test_a_target_of_open_ends_is_a_number(tmp_path):
    bands = ["100+", "500+", "1,000+", "5,000+", "10,000+", "50,000+", "100,000+"]
    read(tmp_path, ["x,installs", *(f'{i % 7},"{bands[i % 7]}"' for i in range(70))])
    target = infer_target(load_table(tmp_path / "t.csv", verbatim=["installs"]), "installs")
    assert target.task == "regression"
