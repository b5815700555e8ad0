"""Writes the reference part of docs/methods.md from the registry: python
tests/support/methods_page.py
"""

import json
from pathlib import Path

from surefit._models.base import ALL_TASKS, PREPROCESSING, Choice
from surefit._models.registry import all_methods

PAGE = Path(__file__).resolve().parents[2] / "docs" / "methods.md"
MARK = "<!-- What follows is written by: python tests/support/methods_page.py -->\n"


def setting_row(name, setting, is_path, has_default=True):
    if isinstance(setting, Choice):
        values = ", ".join(f"`{json.dumps(value)}`" for value in setting.values)
    else:
        upper = "or more" if setting.most == float("inf") else f"to {setting.most:g}"
        values = f"{setting.least:g} {upper}"
    if is_path:
        default = "a path"
    elif setting.default is None or not has_default:
        default = "automatic"
    else:
        default = f"`{json.dumps(setting.default)}`"
    meaning = setting.help[0].upper() + setting.help[1:].rstrip(".").replace("|", "&#124;")
    return f"| `{name}` | {default} | {values} | {meaning}. |"


def settings_table(settings, path_setting=None, has_default=True):
    rows = [
        setting_row(name, each, name == path_setting, has_default)
        for name, each in settings.items()
    ]
    return (
        ["| Setting | Default | Values | Meaning |", "|---|---|---|---|", *rows, ""] if rows else []
    )


def section(method):
    notes = [
        f"Targets: {'any' if method.tasks == ALL_TASKS else ', '.join(method.tasks)}.",
        f"Needs the `{method.extra[0]}` extra." if method.extra else "",
        "Holds training rows, or centres." if method.holds_rows else "",
        "Obeys `monotone`." if method.obeys_monotone else "",
    ]
    heading = [f"### {method.name}", "", method.summary, " ".join(filter(None, notes)), ""]
    return heading + settings_table(method.settings, method.path_setting)


def reference():
    lines = ["", "## Settings of every method", "", *settings_table(PREPROCESSING, None, False)]
    lines += ["## Each method", ""]
    return "\n".join(lines + [line for method in all_methods() for line in section(method)])


def current_page():
    return PAGE.read_text(encoding="utf-8").split(MARK)[0] + MARK + reference()


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
