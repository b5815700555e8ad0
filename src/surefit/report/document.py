"""Sections as one HTML file that needs nothing else."""

from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from surefit.files import PathLike, atomic_write
from surefit.report.blocks import Section


def write_document(path: PathLike, title: str, subtitle: str, sections: Sequence[Section]) -> None:
    environment = Environment(
        loader=PackageLoader("surefit.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    page = environment.get_template("page.html").render(
        title=title,
        subtitle=subtitle,
        sections=[section for section in sections if section.blocks],
    )
    with atomic_write(path) as file:
        file.write(page.encode("utf-8", "replace"))
