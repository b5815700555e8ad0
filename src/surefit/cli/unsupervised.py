"""The commands that need no target: cluster, reduce and anomalies."""

from typing import Any

import click

import surefit
from surefit._options.groups import ReadOptions
from surefit._options.unsupervised import ClusterOptions, ReduceOptions, TableOptions
from surefit._utils.files import check_outputs
from surefit.cli.flags import given, json_flag, option_flags, output_flag, target_flag
from surefit.cli.training import save_and_show


def _command(name: str, options: type[Any], help: str) -> click.Command:
    @click.command(name, help=help)
    @click.argument("data")
    @output_flag(metavar="MODEL", help="Save it, for `predict` to apply to any rows.")
    @click.option("--report", metavar="HTML", help="Also write the report.")
    @json_flag
    @option_flags(options, ReadOptions, without=["target"])
    def command(
        data: str, output: str | None, report: str | None, as_json: bool, **flags: Any
    ) -> None:
        check_outputs([output, report], [data])
        save_and_show(getattr(surefit, name)(data, **given(flags)), output, report, as_json)

    return command


cluster_command = _command(
    "cluster", ClusterOptions, "Find the groups that DATA's rows fall into, or that there are none."
)
reduce_command = target_flag(help="Classes for lda to pull apart, or to colour the map by.")(
    _command("reduce", ReduceOptions, "Give each row of DATA a few coordinates.")
)
anomalies_command = _command(
    "anomalies", TableOptions, "Learn what DATA's rows are like, so as to flag odd ones."
)
