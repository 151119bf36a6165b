"""Count times by kind of query, as dots on a logarithmic scale."""

import math
from statistics import geometric_mean

from benchmarks.engines.ours import CACHED, FETCHED
from benchmarks.report.goals import best
from benchmarks.report.tables import size_name
from benchmarks.results import Result

COLOURS = {CACHED: "#4f46e5", FETCHED: "#38bdf8", "Best peer": "#d97706"}
WIDTH, LEFT, RIGHT, TOP, ROW = 680, 130, 640, 78, 26


def chart(result: Result) -> str:
    rows = {
        kind: [geometric_mean(ms) for ms in (heat["ms"][CACHED], heat["ms"][FETCHED], best(heat))]
        for kind, heat in result.heats["Count, random"].items()
    }
    powers = [math.log10(ms) for row in rows.values() for ms in row]
    low, high = math.floor(min(powers)), math.ceil(max(powers))
    bottom = TOP + ROW * len(rows) - 8

    def x(ms: float) -> int:
        return round(LEFT + (RIGHT - LEFT) * (math.log10(ms) - low) / (high - low))

    title = f"Time to count an audience among {size_name(result.size)} profiles (further left is faster)"
    shapes = [f'<rect width="100%" height="100%" rx="8" fill="#fff"/>{_text(16, 26, title, weight=600)}']
    for index, (name, colour) in enumerate(COLOURS.items()):
        shapes += [_dot(22 + 215 * index, 46, colour), _text(33 + 215 * index, 50, name)]
    for ms in (10.0**power for power in range(low, high + 1)):
        shapes += [_line(x(ms), TOP - 12, x(ms), bottom), _text(x(ms), bottom + 17, f"{ms:,g} ms", "middle")]
    for index, (kind, row) in enumerate(rows.items()):
        y = TOP + ROW * index
        shapes += [_text(16, y + 4, kind.capitalize()), _line(x(min(row)), y, x(max(row)), y)]
        shapes += [_dot(x(ms), y, colour) for ms, colour in zip(row, COLOURS.values(), strict=True)]
    size = f'width="{WIDTH}" height="{bottom + 32}" viewBox="0 0 {WIDTH} {bottom + 32}"'
    font = 'font-family="system-ui, sans-serif" font-size="13" fill="#1f2937"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>', *shapes, "</svg>\n"])


def _text(x: int, y: int, text: str, anchor: str = "start", weight: int = 400) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" font-weight="{weight}">{text}</text>'


def _dot(x: int, y: int, colour: str) -> str:
    return f'<circle cx="{x}" cy="{y}" r="5" fill="{colour}"/>'


def _line(x1: int, y1: int, x2: int, y2: int) -> str:
    return f'<line x1="{x1}" y1="{y1}" x2="{x2}" y2="{y2}" stroke="#d1d5db"/>'
