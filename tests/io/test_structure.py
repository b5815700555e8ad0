import random

import pytest
from table_samples import columns_of, file_of, read, warned

from surefit._io import decoding
from surefit._schema.new_rows import read_rows


def csv(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def numbers(width, low=1000, high=9000):
    rng = random.Random(0)
    return [[f"place {i}", *(rng.randrange(low, high) for _ in range(width))] for i in range(24)]


@pytest.mark.parametrize("title", ["", "Sales by region,,\n\n"])
@pytest.mark.parametrize(
    "header",
    [
        ["region", "2019", "2020"],
        ["region", "2021", "2020", "2019"],
        ["region", "2021", "2019", "2020"],
        ["region", "1990", "2000", "2015"],
        ["region", "2019", "2020", "total"],
        ["region", "2024-01-01", "2024-02-01"],
        ["region", "2019"],
    ],
)
def test_a_header_of_years(header, title):
    rows = numbers(len(header) - 1)
    frame, _ = read(title * (len(header) > 2) + csv([header, *rows]))
    assert frame.columns == header and frame.height == 24


@pytest.mark.parametrize(
    "rows", [[["Al", 1990, 2001], *numbers(2, 1950, 2020)], [["Al", 2019, 7], *numbers(2)]]
)
def test_years_in_the_first_row_of_data_are_data(rows):
    assert read(csv(rows))[0].height == 25


ANSWERS = [
    [20 + i, ["Yes", "No"][i % 2], ["Agree", "Neutral", "Disagree"][i % 3]] for i in range(24)
]
QUESTIONS = ["How old are you?", "Would you buy it again?", "I like the colour."]


@pytest.mark.parametrize("columns", [slice(None), slice(1, None), slice(2)])
@pytest.mark.parametrize(
    "second",
    [
        [QUESTIONS],
        [["Age in years", "Would buy again", "Likes the colour"]],
        [QUESTIONS, [f'"{{""ImportId"":""QID{j}""}}"' for j in range(3)]],
        [["Open-Ended Response", "Response", "Response"]],
    ],
)
def test_a_second_header_row_is_left_out(second, columns):
    header, answers = [["Q1", "Q2", "Q3"][columns]], [row[columns] for row in ANSWERS]
    text = csv([*header, *(row[columns] for row in second), *answers])
    frame, said = read(text)
    assert frame.equals(read(csv(header + answers))[0]) and "below the header" in said
    known = columns_of(frame)
    assert len(warned(read_rows, file_of(text), known, every_row=True)[0].rows) == 24


@pytest.mark.parametrize(
    "first",
    [
        ["not given", "Yes", "Strongly agree"],
        ["unknown", "", ""],
        ["NA", "Maybe", "Unsure"],
        ["not given", "no answer", "Strongly agree"],
    ],
)
def test_an_odd_first_answer_is_kept(first):
    assert read(csv([["Q1", "Q2", "Q3"], first, *ANSWERS]))[0].height == 25


def test_headers_with_little_to_go_by():
    assert read(csv([["age", 10, 20, 30], *numbers(3)]))[0].height == 24
    remarks = [[f"the lid {i}", f"nothing {i}"] for i in range(24)]
    for second in (["What did you like?", "What would you change?"], ["", "Response"]):
        assert read(csv([["Q1", "Q2"], second, *remarks]))[0].height == 24


def grouped(subtotal, on_top=False, amount=str):
    rng, rows = random.Random(0), []
    for area in ("North", "South", "West"):
        sales = [rng.randrange(100, 5000) for _ in range(6)]
        group = [[area, f"shop {i}", amount(value)] for i, value in enumerate(sales)]
        total = [[*(cell.format(area) for cell in subtotal), amount(sum(sales))]]
        rows += total + group if on_top else group + total
    return [["area", "shop", "sales"], *rows]


@pytest.mark.parametrize(
    "rows",
    [
        *map(grouped, [("{} Total", ""), ("Subtotal", ""), ("{}", "Total"), ("", "Sub-total:")]),
        *map(grouped, [("Total for {}", "all"), ("{} Ergebnis", ""), ("{}", ""), ("", "")]),
        grouped(("Total {}", ""), on_top=True),
        grouped(("{}", "TOTAL"), amount=lambda value: f'"${value:,}"'),
        grouped(("{}", "Summe"), amount=lambda value: f'"{value // 100},{value % 100:02}"'),
        [*grouped(("{} Total", "")), ["Grand Total", "", 50_000]],
        [[a, b, c if b else 7] for a, b, c in grouped(("{} Average", ""))],
    ],
    ids=lambda _: "",
)
def test_subtotals_are_left_out_but_predicted(rows):
    frame, said = read(csv(rows))
    assert frame["shop"].to_list() == [f"shop {i}" for i in range(6)] * 3
    assert "subtotals" in said
    assert read(csv(rows), skip_footer=0)[0].height == len(rows) - 1
    batch, _ = warned(read_rows, file_of(csv(rows)), columns_of(frame), every_row=True)
    assert len(batch.rows) == len(rows) - 1


def test_a_level_named_total_is_kept_although_its_rows_have_a_gap():
    rows = [[f"claim {i}", *(("Partial", 90 + i) if i % 5 else ("Total", ""))] for i in range(24)]
    assert read(csv([["claim", "damage", "repair"], *rows]))[0].height == 24


def test_subtotals_are_found_wherever_blocks_end(monkeypatch):
    header, *rows = grouped(("{}", "Total"))
    monkeypatch.setattr(decoding, "BLOCK_BYTES", 1000)
    assert read(csv([header, *rows * 20]))[0].height == 18 * 20


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    "labels",
    [
        ["Shell", "BP", "Total"],
        ["Colgate", "Colgate Total", "Total Recall"],
        ["a", "b", "c", "d", ""],
    ],
)
def test_rows_that_only_sound_like_totals_are_kept(labels, seed):
    rng = random.Random(seed)
    rows = [
        [rng.choice(labels), rng.randrange(2), rng.randrange(6), rng.choice([1.5, 20, ""])]
        for _ in range(30)
    ]
    assert read(csv([["name", "a", "b", "c"], *rows, ["x", 1, 1, 1]]))[0].height == 31
