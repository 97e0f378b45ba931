"""Text, bars, colours and themes."""

import os
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from scalewatch.ui import charts, filters
from scalewatch.ui.saved_theme import SavedTheme
from scalewatch.ui.text import fitted, joined, keep_end, text
from tests.screens.driving import piloted, showing
from tests.screens.replayed import ReplayedMonitor
from tests.screens.situations import mixed


@given(st.lists(st.text(max_size=30), max_size=4), st.integers(0, 50))
def test_a_fitted_line_never_holds_a_control_or_overflows(texts, width):
    for fit in (fitted, keep_end):
        line = fit(joined(*map(text, texts)), width).plain
        assert cell_len(line) == width
        assert not any(char < " " or "\x7f" <= char <= "\x9f" for char in line)


@pytest.mark.parametrize(
    ("filled", "total", "drawn"),
    [(999, 1000, "███▒"), (1, 1000, "█▒▒▒"), (0, 5, "▒▒▒▒"), (7, 5, "████"), (0, 0, "────")],
)
def test_a_bar_hides_neither_one_missing_nor_one_present(filled, total, drawn):
    assert charts.bar(filled, total, 4, "", ("▒", "")).plain == drawn
    assert charts.bar(filled, total, 0, "", ("▒", "")).plain == ""


def test_a_history_tells_unknown_from_none_and_none_from_one():
    assert charts.history_chart([None, 0, 1, 1000], 1000, 4, rows=1) == [" ▁▂▅"]
    assert charts.history_chart([None, 0, 1, 1000], 1000, 4, rows=2) == ["   ⣶", " ⣀⣤⣿"]


@pytest.mark.parametrize(
    ("env", "plain"),
    [
        ({"LANG": "en_GB.UTF-8"}, False),
        ({"LANG": "C", "LC_CTYPE": "de_DE.utf8"}, False),
        ({"LANG": "en_GB.UTF-8", "LC_ALL": "C"}, True),
        ({"LANG": "de_DE.ISO-8859-1"}, True),
        ({}, True),
    ],
)
def test_the_locale_decides_between_blocks_and_ascii(env, plain):
    assert filters.lacks_unicode(env) == plain


def colour_codes(screen):
    groups = re.findall(r"\x1b\[([0-9;]+)m", screen.ansi)
    return {int(code) for group in groups for code in group.split(";")} - {0, 1, 2, 4, 7}


@piloted
async def test_a_chosen_theme_is_remembered_privately_but_never_beats_no_color(
    private_home, monkeypatch
):
    saved = private_home / ".config/scalewatch/theme"
    async with showing(ReplayedMonitor(mixed())) as screen:
        assert set() < colour_codes(screen) <= set(range(31, 37))
        assert not saved.exists()
        await screen.press(":")
        for prompt, typed in (("for commands", "Theme"), ("for themes", "nord")):
            await screen.shows(prompt)
            await screen.type(*typed)
            await screen.until(lambda typed=typed: screen.cursor_row.startswith(typed))
            await screen.press("enter")
        await screen.until(saved.exists)
        await screen.until(lambda: not colour_codes(screen) <= set(range(31, 37)))
    assert saved.stat().st_mode & 0o077 == 0
    async with showing(ReplayedMonitor(mixed())) as screen:
        assert screen.app.theme == "nord"
        assert not colour_codes(screen) <= set(range(31, 37))
    monkeypatch.setenv("NO_COLOR", "1")
    async with showing(ReplayedMonitor(mixed())) as screen:
        assert colour_codes(screen) == set()
        assert "zombie" in screen.cursor_row


@piloted
async def test_a_theme_that_cannot_be_kept_is_still_used(private_home):
    (private_home / ".config").write_text("a file where the folder should be")
    async with showing(ReplayedMonitor(mixed())) as screen:
        screen.app.theme = "nord"
        await screen.shows("The theme cannot be kept")


def test_a_theme_file_that_hangs_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "theme")
    saved = SavedTheme(str(tmp_path))
    assert saved.name() == ""
    (tmp_path / "theme").write_text("nord\n")
    saved.wait(30)
    assert saved.name() == "nord"
