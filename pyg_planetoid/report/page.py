"""The report of a run: one HTML file that needs no network."""

from pathlib import Path

import jinja2
import torch

from pyg_planetoid import __version__
from pyg_planetoid.data.fingerprint import digest
from pyg_planetoid.labelling.suggest import pick
from pyg_planetoid.report import tables
from pyg_planetoid.report.palette import class_colors
from pyg_planetoid.report.payload import MAX_POINTS, payload
from pyg_planetoid.report.result import Result
from pyg_planetoid.report.wording import CURVES, METHODS, settings_in_words

SUGGESTED, MOST_DOUBTS = 20, 50


def render_report(result: Result, title: str) -> str:
    """The page. Names reach it escaped or as JSON, so they stay text."""
    view, scores = result.view, result.scores
    suggested = pick(view, result.likeness, result.probabilities, SUGGESTED, find=view.only_class)
    class_rows = tables.class_rows(result)
    doubts = tables.doubt_rows(result, result.doubts, MOST_DOUBTS)
    listed = [*suggested.tolist(), *(row["node"] for row in doubts)]
    listed += [node for row in class_rows for node, _ in row["likeliest"]]
    curve = scores and scores.ranking and tables.threshold_curve(result, scores.ranking)
    script_data = payload(result, torch.tensor(listed, dtype=torch.long)) | {
        "classes": result.class_names,
        "colors": class_colors(len(result.class_names)),
        "likeliest": {row["class"]: row["likeliest"] for row in class_rows},
        "multiLabel": view.known.multi_label,
        "curve": curve,
        "run": digest(title, view.known.index, view.known.y),
    }

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters |= {
        "percent": "{:.1%}".format,
        "whole_percent": "{:.0%}".format,
        "grouped": "{:,}".format,
    }
    history = result.history
    return environment.get_template("page.html").render(
        title=title,
        version=__version__,
        result=result,
        view=view,
        scores=scores,
        limits=tables,
        classes=result.class_names,
        colors=script_data["colors"],
        num_points=min(view.num_targets, MAX_POINTS),
        class_rows=class_rows,
        suggested=tables.suggestion_rows(result, suggested),
        doubts=doubts,
        pairs=tables.confused_pairs(scores) if scores and scores.confusion else None,
        curve=curve,
        method=METHODS.get(result.method, ""),
        settings=settings_in_words(history.chosen),
        curves={
            CURVES.get(name, name.replace("_", " ")): tables.learning_curve(points)
            for name, points in history.curves.items()
            if len(points) > 1
        },
        script_data=script_data,
    )
