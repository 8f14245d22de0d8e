"""Draws the bar charts of docs/performance.md from the tables on that page.

Usage: python3 benches/charts.py. Run it after changing the page's figures.
"""

import math
from collections.abc import Callable
from html import escape
from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "docs"

# These sizes are in pixels.
ROW_HEIGHT = 20
LABEL_WIDTH = 260
LONGEST_BAR = 400
CHART_WIDTH = 720

# One row of a table, which maps each column's heading to the row's cell.
Row = dict[str, str]
# A bar's label and its value.
Bar = tuple[str, float]


def cells(line: str) -> list[str]:
    return [cell.strip().replace("`", "") for cell in line.strip().strip("|").split("|")]


def read_table(page: str, first_heading: str) -> list[Row]:
    """Returns the rows of the page's table whose first column has this heading."""
    for paragraph in page.split("\n\n"):
        if paragraph.startswith(f"| {first_heading} |"):
            header, _rule, *lines = paragraph.splitlines()
            return [dict(zip(cells(header), cells(line), strict=True)) for line in lines]
    raise SystemExit(f"docs/performance.md has no table that starts with '{first_heading}'")


def number(cell: str) -> float:
    return float(cell.replace(",", ""))


def draw(title: str, bars: list[Bar], scale: Callable[[float], float] = float) -> str:
    """Returns a chart as SVG. A bar's length is proportional to `scale` of its value."""
    longest = max(scale(value) for _, value in bars)
    height = ROW_HEIGHT * (len(bars) + 3)
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{CHART_WIDTH}" height="{height}"'
        ' font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="50%" y="20" text-anchor="middle" font-weight="bold">{escape(title)}</text>',
    ]
    for index, (label, value) in enumerate(bars):
        top = ROW_HEIGHT * (index + 2)
        length = max(1, round(LONGEST_BAR * scale(value) / longest))
        figure = f"{value:,.0f}" if value >= 100 else f"{value:.1f}"
        lines.append(
            f'<text x="{LABEL_WIDTH - 6}" y="{top + 12}" text-anchor="end">{escape(label)}</text>'
            f'<rect x="{LABEL_WIDTH}" y="{top}" width="{length}" height="15" fill="#3b75af"/>'
            f'<text x="{LABEL_WIDTH + length + 6}" y="{top + 12}">{figure}</text>'
        )
    return "\n".join(lines) + "\n</svg>\n"


def ports_chart(page: str) -> str:
    rows = read_table(page, "Gothic 1 on")
    bars = [(row["Gothic 1 on"], number(row["median frame, µs"])) for row in rows]
    return draw("Gothic 1's median frame in microseconds (shorter is better)", bars)


def compute_chart(page: str) -> str:
    rows = read_table(page, "benchmark, ms")
    bars = [(row["benchmark, ms"], number(row["interp"]) / number(row["jit"])) for row in rows]
    title = "Speed of the JIT's code, as a multiple of the interpreter's (logarithmic)"
    return draw(title, bars, math.log)


def compiling_chart(page: str) -> str:
    bars = []
    for row in read_table(page, "pack"):
        threads = "1 thread" if row["threads"] == "1" else f"{row['threads']} threads"
        bars.append((f"{row['pack']}, {threads}", number(row["seconds"])))
    return draw("Seconds to compile a game's scripts ahead of time", bars)


def main() -> None:
    page = (DOCS / "performance.md").read_text(encoding="utf-8")
    charts = {"ports": ports_chart, "compute": compute_chart, "compiling": compiling_chart}
    for name, chart in charts.items():
        (DOCS / f"performance-{name}.svg").write_text(chart(page), encoding="utf-8")


if __name__ == "__main__":
    main()
