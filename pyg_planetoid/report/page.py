"""The report of a run: one HTML file that needs no network."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import jinja2
import torch
from torch import Tensor
from torch.nn.functional import normalize

from pyg_planetoid import __version__
from pyg_planetoid.data.edges import read_edges
from pyg_planetoid.report.palette import class_colors
from pyg_planetoid.report.projection import project
from pyg_planetoid.report.result import Result, name_labels
from pyg_planetoid.report.review import doubted, least_certain, second_opinion

MAX_POINTS = 30_000
MAX_LISTED = 25
MAX_CURVE_POINTS = 300


def render_report(result: Result, title: str) -> str:
    """The page. Names reach it escaped or as JSON, so they stay text."""
    data, held_out = result.data, result.held_out
    uncertain = least_certain(result.probabilities, result.known, MAX_LISTED)
    doubts, opinion = _doubts(result)
    points = _shown(result, torch.cat([uncertain, doubts]))
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters |= {"percent": "{:.1%}".format, "grouped": "{:,}".format}
    return environment.get_template("page.html").render(
        title=title,
        version=__version__,
        result=result,
        num_nodes=data.num_nodes,
        classes=data.class_names,
        colors=class_colors(len(data.class_names)),
        sizes=result.answers.argmax(dim=1).bincount(minlength=len(data.class_names)).tolist(),
        scores=held_out and asdict(held_out.scores) | {"too_few": held_out.scores.too_few},
        curves={name: _curve(points) for name, points in result.history.curves.items() if points},
        uncertain=_listing(result, uncertain, result.probabilities[uncertain]),
        doubts=_listing(result, doubts, opinion),
        points=_points(result, points),
    )


def _doubts(result: Result) -> tuple[Tensor, Tensor]:
    """The doubted nodes, and what they seem to be."""
    known = result.known
    opinion = second_opinion(result.probabilities, known, read_edges(result.data))
    if result.held_out and not known.multi_label:
        held = result.held_out.labels.index
        both = torch.isin(held, known.index)
        rows = torch.searchsorted(known.index, held[both])
        opinion[rows] = (opinion[rows] + result.held_out.probabilities[both]) / 2
    rows = doubted(opinion, known, MAX_LISTED)
    return known.index[rows], opinion[rows]


def _listing(result: Result, nodes: Tensor, probabilities: Tensor) -> list[dict[str, Any]]:
    values, classes = probabilities.topk(min(2, probabilities.size(1)))
    given = result.answers[nodes].argmax(dim=1).tolist()
    return [
        {
            "node": n,
            "name": result.data.node_names[n],
            "given": g,
            "top": list(zip(c, v, strict=True)),
        }
        for n, g, c, v in zip(nodes.tolist(), given, classes.tolist(), values.tolist(), strict=True)
    ]


def _shown(result: Result, listed: Tensor) -> Tensor:
    """The nodes on the map: all, or those in the lists and a sample."""
    rank = torch.rand(len(result.answers), generator=torch.Generator().manual_seed(0))
    return rank.index_fill(0, listed, 2).topk(min(MAX_POINTS, len(rank))).indices.sort().values


def _points(result: Result, nodes: Tensor) -> dict[str, list[Any]]:
    parts = [normalize(result.probabilities[nodes].sqrt(), dim=1)]
    if result.vectors is not None:
        parts.append(normalize(result.vectors[nodes] - result.vectors[nodes].mean(dim=0)) / 2)
    places = project(torch.cat(parts, dim=1))
    answers, data = result.answers[nodes], result.data
    return {
        "node": nodes.tolist(),
        "name": [data.node_names[node] for node in nodes.tolist()],
        "x": (places[:, 0] * 9999).astype(int).tolist(),
        "y": (places[:, 1] * 9999).astype(int).tolist(),
        "top": answers.argmax(dim=1).tolist(),
        "labels": name_labels(answers, data.class_names, True) if result.known.multi_label else [],
        "percent": (100 * answers.amax(dim=1)).round().long().tolist(),
        "known": result.is_known[nodes].long().tolist(),
    }


def _curve(points: list[tuple[int, float]]) -> dict[str, Any]:
    """The points of an SVG line in a box of 100 by 100, and the ranges that it stands for."""
    kept = torch.tensor(
        points[: -1 : 1 + len(points) // MAX_CURVE_POINTS] + points[-1:]
    ).nan_to_num()
    low, high = kept.aminmax(dim=0)
    scaled = (100 * (kept - low) / (high - low).clamp(min=1e-12)).tolist()
    line = " ".join(f"{x:.1f},{100 - y:.1f}" for x, y in scaled)
    return {"line": line, "low": low.tolist(), "high": high.tolist()}
