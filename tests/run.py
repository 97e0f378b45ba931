#!/usr/bin/env python3
"""Installs what the tests need, then runs them. Try --help, or read docs/testing.md."""

import sys
from pathlib import Path

if __name__ == "__main__":
    if sys.version_info < (3, 10):  # noqa: UP036
        sys.exit("The tests need Python 3.10 or later.")
    sys.path[0] = str(Path(__file__).resolve().parents[1])
    from tests.runner.command import main

    sys.exit(main(sys.argv[1:]))
