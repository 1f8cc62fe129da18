"""A page with the report's figures, from tables that are ready. It works out no interval, test or variogram."""

import base64
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

# The table, what tells the panels apart, what tells the lines apart, x, y, and the formats.
FIGURES = [
    ("auc", "scheme", "model", "radius_m", "auc", ["png", "pdf"]),
    ("auc", "model", "scheme", "radius_m", "auc", ["png", "pdf"]),
    ("rates", "model", "radius_m", "top", "prediction_rate", ["png"]),
    ("rates", "radius_m", "model", "top", "prediction_rate", ["png"]),
    ("deposits", "model", "complete", "x", "y", ["png"]),
    ("variograms", "figure", "feature", "distance_m", "value", ["png"]),
]


def page(out, run):
    tables, parts = {path.stem: pd.read_csv(path) for path in Path(run).glob("*.csv")}, []
    tables["variograms"] = tables["variograms"].melt(["feature", "distance_m"], ["semivariance", "moran_i"], "figure")
    for number, (table, panel, line, x, y, formats) in enumerate(FIGURES):
        panels, figure = tables[table].groupby(panel), Figure(figsize=(7, 4), layout="constrained")
        for position, (title, rows) in enumerate(panels, 1):
            axes = figure.add_subplot(-(-len(panels) // 4), min(len(panels), 4), position, title=title)
            for label, points in rows.groupby(line):
                axes.plot(points[x], points[y], "." if table == "deposits" else "-", label=label)
        figure.legend(*axes.get_legend_handles_labels())
        for suffix in formats:
            figure.savefig(out / f"{number}.{suffix}", dpi=200)
        parts.append(
            f'<img src="data:image/png;base64,{base64.b64encode((out / f"{number}.png").read_bytes()).decode()}">'
        )
    (out / "report.html").write_text("".join([*parts, tables["auc"].to_html(), tables["quoted"].to_html()]))
