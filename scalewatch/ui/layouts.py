"""The layouts. A screen has one class from each list, and the stylesheet arranges it by them."""

from textual.geometry import Size

BY_WIDTH = [(0, "-narrow"), (64, "-normal"), (120, "-wide")]
BY_HEIGHT = [(0, "-tiny"), (12, "-short"), (22, "-medium"), (36, "-tall")]


def layout_classes(size: Size) -> str:
    """For a new screen. Textual would add them only after laying it out once without them."""
    by_width = [name for least, name in BY_WIDTH if size.width >= least][-1]
    by_height = [name for least, name in BY_HEIGHT if size.height >= least][-1]
    return f"{by_width} {by_height}"
