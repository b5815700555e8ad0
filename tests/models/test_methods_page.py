import re

from methods_page import MARK, PAGE, current_page

from surefit._models.registry import METHOD_NAMES


def test_the_reference_is_in_step_with_the_registry():
    assert PAGE.read_text(encoding="utf-8") == current_page(), (
        "run python tests/support/methods_page.py"
    )


def test_every_method_has_its_cost_stated_once():
    overview = PAGE.read_text(encoding="utf-8").split(MARK)[0]
    assert sorted(re.findall(r"\[`(\w+)`\]\(#\1\)", overview)) == sorted(METHOD_NAMES)
