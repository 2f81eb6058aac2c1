"""The HTML report: one file that needs no network, no script and nothing beside it."""

import base64
from dataclasses import dataclass
from pathlib import Path

import jinja2

from viewbench.eval.benchmarks.panels import FULL_ERROR
from viewbench.eval.report.gallery import Exhibit
from viewbench.eval.report.tables import Table

MEDIA_TYPES = {".jpg": "image/jpeg", ".svg": "image/svg+xml"}


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    tables: list[tuple[Table, Table]]  # a summary, and its first metric by item
    figures: dict[str, Path]
    exhibits: list[Exhibit]


def _inline(path: Path) -> str:
    return f"data:{MEDIA_TYPES[path.suffix]};base64,{base64.b64encode(path.read_bytes()).decode()}"


def render_page(sections: list[Section], published: list[Table]) -> str:
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    environment.filters["inline"] = _inline
    page = environment.get_template("page.html.jinja").render(
        sections=sections, published=published, full_error=FULL_ERROR
    )
    return page.lstrip()
