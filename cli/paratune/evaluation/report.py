"""`report.html`: one file that needs no network."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from paratune.evaluation.scores import Scores
from paratune.evaluation.table import SIGNIFICANCE, choice_rows, tables


def render_page(template: str, **values: object) -> str:
    environment = Environment(
        loader=PackageLoader("paratune.evaluation"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(values)


def render_report(scores: Scores) -> str:
    return render_page(
        "report.html",
        tables=tables(scores),
        choices=choice_rows(scores),
        baseline=scores.comparisons[0].baseline if scores.comparisons else None,
        significance=SIGNIFICANCE,
    )
