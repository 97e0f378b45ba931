"""When the test runner builds a new environment, and when it keeps the one it has."""

import pytest

from tests.lab import install

PROJECT = """
[project]
dependencies = ["httpx"]

[tool.ruff]
line-length = 100

[dependency-groups]
test = ["pytest"]

[[tool.mypy.overrides]]
module = ["dask"]
"""


@pytest.fixture(autouse=True)
def steps(tmp_path, monkeypatch):
    """A checkout and a cache of their own, in which pip's commands are only noted."""
    noted = []
    monkeypatch.setattr(install, "CACHE", tmp_path / "cache")
    monkeypatch.setattr(install, "SEALED_CHECKOUT", tmp_path / "cache/checkout")
    monkeypatch.setattr(install, "PYPROJECT", tmp_path / "pyproject.toml")
    monkeypatch.setattr(install, "CONSTRAINTS", tmp_path / "constraints.txt")
    monkeypatch.setattr(install, "lab_python", lambda: "python")
    monkeypatch.setattr(install, "_make_venv", lambda _, target: make_environment(target))
    monkeypatch.setattr(install, "_pip", lambda *words: noted.append(words))
    install.PYPROJECT.write_text(PROJECT)
    install.CONSTRAINTS.write_text("anyio==4.0\n")
    return noted


def make_environment(target):
    (target / "lib/python3.10/site-packages").mkdir(parents=True)


def change(old, new):
    for path in (install.PYPROJECT, install.CONSTRAINTS):
        path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize("word", ["httpx", "pytest", "anyio"])
def test_a_changed_dependency_builds_a_new_environment_beside_the_old(word):
    old = install.main_environment()
    change(word, "other")
    new = install.main_environment()
    assert new != old
    assert old.is_dir()
    assert new.is_dir()


@pytest.mark.parametrize("word", ["line-length", "dask"])
def test_a_changed_tool_setting_installs_nothing(steps, word):
    old = install.main_environment()
    steps.clear()
    change(word, "other")
    assert (install.main_environment(), steps) == (old, [])


def test_checkouts_with_different_pins_each_find_their_own_environment(steps):
    first = install.pip("gateway", "dask-gateway", constrained=True)
    change("4.0", "4.1")
    second = install.pip("gateway", "dask-gateway", constrained=True)
    assert install.require("gateway") == second != first

    change("4.1", "4.0")
    steps.clear()
    assert install.pip("gateway", "dask-gateway", constrained=True) == first
    assert (install.require("gateway"), steps) == (first, [])
