"""surefit methods"""

from typing import TYPE_CHECKING, Any

import click

from surefit.cli.flags import json_flag, show

if TYPE_CHECKING:
    from surefit.methods.base import Method
    from surefit.methods.settings import Setting


@click.command("methods")
@click.argument("name", required=False)
@json_flag
def methods_command(name: str | None, as_json: bool) -> None:
    """List the methods, or the settings of the one called NAME."""
    from surefit.methods.registry import all_methods, get_method
    from surefit.report.summary import aligned

    described = [_describe(method) for method in ([get_method(name)] if name else all_methods())]
    if as_json:
        show(described, as_json)
        return
    click.echo(aligned([(method["name"], _overview(method)) for method in described]))
    if name and described[0]["settings"]:
        settings = described[0]["settings"].items()
        click.echo(f"\n{aligned([(key, _setting_text(setting)) for key, setting in settings])}")


def _describe(method: "Method") -> dict[str, Any]:
    return {
        "name": method.name,
        "summary": method.summary,
        "tasks": list(method.tasks),
        "extra": method.extra[0] if method.extra else None,
        "settings": {
            name: _setting(setting, is_path=name == method.path_setting)
            for name, setting in method.settings.items()
        },
    }


def _setting(setting: "Setting", is_path: bool) -> dict[str, Any]:
    return {
        "help": setting.help,
        "default": None if is_path else setting.default,
        "choices": list(getattr(setting, "values", ())) or None,
        "path": is_path,
    }


def _overview(method: dict[str, Any]) -> str:
    notes = [f"{' or '.join(method['tasks'])} only"] if len(method["tasks"]) < 3 else []
    notes += [f'needs the "{method["extra"]}" extra'] if method["extra"] else []
    return f"{method['summary']} ({'; '.join(notes)})" if notes else str(method["summary"])


def _setting_text(setting: dict[str, Any]) -> str:
    if setting["path"]:
        return f"{setting['help']} One fit scores many values."
    if setting["choices"]:
        return f"{setting['help']} Default first: {', '.join(map(str, setting['choices']))}."
    default = "set by the method" if setting["default"] is None else setting["default"]
    return f"{setting['help']} Default: {default}."
