"""One self-contained HTML file on a store. It names classes and fields, and holds no document value."""

from datetime import UTC, datetime
from os import PathLike
from pathlib import Path

from llmconf._monitoring.monitor import chosen_classes
from llmconf._output import write_output
from llmconf._thresholds.messages import percent
from llmconf.calibration.bounds import RISK
from llmconf.report._content import describe
from llmconf.store._database import StoreLocation, open_database

__all__ = ["write_report"]


def write_report(database: StoreLocation, path: str | PathLike[str], doc_class: str | None = None) -> Path:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    from llmconf.report import _charts

    database, target = open_database(database, create=False), Path(path)
    names = chosen_classes(database, doc_class)
    pages = Environment(loader=PackageLoader(__name__, ""), autoescape=True, undefined=StrictUndefined)
    pages.filters |= {
        "share": lambda value: "–" if value is None else f"{value:.1%}",
        "figure": lambda value: "–" if value is None else f"{value:.3f}",
        "thousands": "{:,}".format,
        "limit": percent,
    }
    page = pages.get_template("report.html").render(
        classes=[describe(database, name, RISK / len(names)) for name in names],
        charts=_charts,
        today=datetime.now(UTC).date().isoformat(),
    )
    write_output(target, page)
    return target
