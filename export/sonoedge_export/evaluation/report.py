"""One HTML page that needs no other file and no network."""

from base64 import b64encode
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from sonoedge.files import write_text
from sonoedge_export.evaluation.measure import Evaluation
from sonoedge_export.evaluation.plots import draw_plots
from sonoedge_export.evaluation.tables import tables


def write_report(evaluation: Evaluation, source: str, path: Path) -> None:
    templates = Environment(loader=PackageLoader("sonoedge_export"), autoescape=True, undefined=StrictUndefined)
    page = templates.get_template("report.html").render(
        evaluation=evaluation,
        source=source,
        tables=tables(evaluation),
        plots={title: b64encode(svg).decode() for title, svg in draw_plots(evaluation).items()},
    )
    write_text(path, page)
