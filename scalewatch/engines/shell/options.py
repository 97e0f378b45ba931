"""Command-line options, as getopt and click read them."""

from collections.abc import Callable, Sequence


def read_options(
    words: Sequence[str], takes_value: Callable[[str], bool], *, stop_early: bool = False
) -> tuple[list[tuple[str, str]], list[str]]:
    """Each option with its value, and the other words. `stop_early` ends at the first of those."""
    options: list[tuple[str, str]] = []
    others: list[str] = []
    at = 0
    while at < len(words):
        word = words[at]
        at += 1
        if word == "--":
            break
        name, equals, value = word.partition("=")
        if not word.startswith("-") or word == "-":
            others.append(word)
            if stop_early:
                break
        elif equals and (word.startswith("--") or takes_value(name)):
            options.append((name, value))
        elif takes_value(word):
            options.append((word, words[at] if at < len(words) else ""))
            at += 1
        elif not word.startswith("--") and takes_value(word[:2]):
            options.append((word[:2], word[2:]))
        else:
            options.append((word, ""))
    return options, [*others, *words[at:]]
