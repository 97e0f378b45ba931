"""Whether redaction takes linear time on text that is built to be slow.

    python -m tests.bench.redaction

Each text repeats the start of one form of secret, so that a rule begins to match everywhere.
"""

import sys
import time

from scalewatch.host.text import redact
from tests.unit.host.secret_forms import FORMS, filled

SMALL, LARGE = 8_000, 64_000
MOST_GROWTH = 3.0  # in the time for each character; a quadratic rule would show 8
PIECES = (
    *(
        "a",
        "aB3_",
        " ",
        "\n",
        "\\",
        "'",
        "@",
        "://",
        "://a:",
        "\x1b[",
        "\x1b]",
        "sk-",
        "eyJ",
        "pw ",
    ),
    *("token", "token=", "token=/", 'token="', "token='\n", "token=(", "password: |\n", "curl "),
    *("-----BEGIN A-----", "-----BEGIN A-----\n", "-----END A-----\n" + "A" * 490 + "!\n"),
    *(filled(form)[0][:14] for form in FORMS.strip("\n").split("\n")),
)
WAKES_RULES = " @ = %40 curl -stdin password mysql sshpass hooks send :5432: END "


def seconds_per_character(piece, size):
    text = piece * (size // len(piece)) + WAKES_RULES
    times = []
    for _ in range(3):
        began = time.process_time()
        redact(text)
        times.append(time.process_time() - began)
    return min(times) / size


def main():
    costs = {piece: seconds_per_character(piece, LARGE) for piece in PIECES}
    growth = {piece: costs[piece] / seconds_per_character(piece, SMALL) for piece in PIECES}
    dearest, steepest = max(costs, key=costs.get), max(growth, key=growth.get)
    print(f"dearest of {len(costs)}: {dearest[:20]!r}, {costs[dearest] * 1e6:.1f} us a character")
    print(f"time per character, 64 against 8 kB: {growth[steepest]:.2f}x ({steepest[:20]!r})")
    return 0 if growth[steepest] <= MOST_GROWTH else 1


if __name__ == "__main__":
    sys.exit(main())
