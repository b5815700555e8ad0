import re

from methods_page import MARK, PAGE, current_page

from surefit._models.registry import METHOD_NAMES


def test_the_reference_is_in_step_with_the_registry():
    assert PAGE.read_text(encoding="utf-8") == current_page(), (
        "run python tests/support/methods_page.py"
    )


def test_the_table_of_costs_names_real_methods_once_each():
    overview = PAGE.read_text(encoding="utf-8").split(MARK)[0]
    named = re.findall(r"\[`(\w+)`\]\(#\1\)", overview)
    assert named
    assert sorted(named) == sorted(set(named) & set(METHOD_NAMES))
