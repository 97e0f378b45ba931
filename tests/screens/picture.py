"""Turns a terminal's contents, with their colour codes, into SVG."""

from html import escape

from rich.console import Console
from rich.text import Text

CELL_WIDTH, CELL_HEIGHT, MARGIN = 12, 25, 18
DARK = ("#16181d", "#d7dae0", "#000 #f2697a #7fcf8b #e8c069 #5fa8f5 #c792ea #5cc8d7 #d7dae0")
LIGHT = ("#ffffff", "#24292f", "#000 #cf222e #1a7f37 #9a6700 #0969da #8250df #1b7c83 #6e7781")
_LEVELS = "▁▂▃▄▅▆▇█"
_SHADES = {"░": 0.22, "▒": 0.45}


def svg(capture, columns, rows, palette=DARK):
    paper, ink, colours = palette[0], palette[1], palette[2].split()
    width, height = columns * CELL_WIDTH + 2 * MARGIN, rows * CELL_HEIGHT + 2 * MARGIN
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        'font-family="DejaVu Sans Mono, monospace" font-size="20">',
        f'<rect width="100%" height="100%" rx="10" fill="{paper}"/>',
    ]
    console = Console()
    for row, line in enumerate(Text.from_ansi(capture).split("\n")[:rows]):
        for column, char in enumerate(line.plain):
            style = line.get_style_at_offset(console, column)
            number = style.color and style.color.number
            colour = ink if number is None else colours[number % 8]
            x, y = MARGIN + column * CELL_WIDTH, MARGIN + row * CELL_HEIGHT
            if style.reverse:
                parts.append(_box(x, y, CELL_HEIGHT, colour, 1))
                colour = paper
            parts.append(_cell(char, x, y, colour, 0.6 if style.dim else 1, style.bold))
    return "\n".join([*filter(None, parts), "</svg>"])


def _cell(char, x, y, colour, opacity, bold):
    if char in _SHADES:
        return _box(x, y, CELL_HEIGHT, colour, _SHADES[char])
    if char in _LEVELS:
        return _box(x, y, CELL_HEIGHT * (_LEVELS.index(char) + 1) // 8, colour, opacity)
    weight = "bold" if bold else "normal"
    look = f'fill="{colour}" fill-opacity="{opacity}" font-weight="{weight}"'
    return char.strip() and f'<text x="{x}" y="{y + 19}" {look}>{escape(char)}</text>'


def _box(x, y, height, colour, opacity):
    place = f'x="{x}" y="{y + CELL_HEIGHT - height}" width="{CELL_WIDTH}" height="{height}"'
    return f'<rect {place} fill="{colour}" fill-opacity="{opacity}"/>'
