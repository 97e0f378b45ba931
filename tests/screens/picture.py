"""Turns a terminal's contents, with their colour codes, into SVG.

Blocks, frames and braille are drawn as shapes, as most terminals draw them, so that they join up.
"""

from html import escape

from rich.console import Console
from rich.text import Text

CELL_WIDTH, CELL_HEIGHT, MARGIN = 12, 25, 14
DARK = ("#16181d", "#d7dae0", "#000 #f2697a #7fcf8b #e8c069 #5fa8f5 #c792ea #5cc8d7 #d7dae0")
LIGHT = ("#ffffff", "#24292f", "#000 #cf222e #1a7f37 #9a6700 #0969da #8250df #1b7c83 #6e7781")
_LEVELS = "▁▂▃▄▅▆▇█"
_SHADES = {"░": 0.22, "▒": 0.45}
_DOT_ROWS = " ⣀⣤⣶⣿"
_FRAMES = {
    "─": "M0 12.5H12",
    "━": "M0 11H12M0 12.5H12M0 14H12",
    "│": "M6 0V25",
    "╭": "M12 12.5Q6 12.5 6 19V25",
    "╮": "M0 12.5Q6 12.5 6 19V25",
    "╰": "M12 12.5Q6 12.5 6 6V0",
    "╯": "M0 12.5Q6 12.5 6 6V0",
}


def svg(capture, columns, rows, palette=DARK):
    paper, ink, colours = palette[0], palette[1], palette[2].split()
    width, height = columns * CELL_WIDTH + 2 * MARGIN, rows * CELL_HEIGHT + 2 * MARGIN
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        'font-family="DejaVu Sans Mono, monospace" font-size="20">',
        f'<rect width="100%" height="100%" rx="10" fill="{paper}"/>',
    ]

    def resolved(colour, default):
        if colour is None or colour.is_default:
            return default
        if colour.number is not None and colour.number < 16:
            return colours[colour.number % 8]
        return colour.get_truecolor().hex

    console = Console()
    for row, line in enumerate(Text.from_ansi(capture).split("\n")[:rows]):
        for column, char in enumerate(line.plain):
            style = line.get_style_at_offset(console, column)
            front, back = resolved(style.color, ink), resolved(style.bgcolor, paper)
            if style.reverse:
                front, back = back, front
            x, y = MARGIN + column * CELL_WIDTH, MARGIN + row * CELL_HEIGHT
            if back != paper:
                parts.append(_box(x, y, CELL_HEIGHT, back, 1))
            parts.append(_cell(char, x, y, front, 0.55 if style.dim else 1, style.bold))
    return "\n".join([*filter(None, parts), "</svg>"])


def _cell(char, x, y, colour, opacity, bold):
    if char == " ":
        return ""
    if char in _SHADES:
        return _box(x, y, CELL_HEIGHT, colour, _SHADES[char] * opacity)
    if char in _LEVELS:
        return _box(x, y, CELL_HEIGHT * (_LEVELS.index(char) + 1) // 8, colour, opacity)
    if char in _FRAMES:
        look = f'fill="none" stroke="{colour}" stroke-opacity="{opacity}" stroke-width="1.5"'
        return f'<path transform="translate({x} {y})" d="{_FRAMES[char]}" {look}/>'
    look = f'fill="{colour}" fill-opacity="{opacity}"'
    if char in _DOT_ROWS:
        return "".join(
            f'<circle cx="{x + across}" cy="{y + 22 - 6.25 * up}" r="1.7" {look}/>'
            for across in (3, 9)
            for up in range(_DOT_ROWS.index(char))
        )
    weight = "bold" if bold else "normal"
    return f'<text x="{x}" y="{y + 19}" {look} font-weight="{weight}">{escape(char)}</text>'


def _box(x, y, height, colour, opacity):
    place = f'x="{x}" y="{y + CELL_HEIGHT - height}" width="{CELL_WIDTH}" height="{height}"'
    return f'<rect {place} fill="{colour}" fill-opacity="{opacity}"/>'
