import json

import pytest

from scalewatch.engines.ray import idle_timeout
from scalewatch.engines.ray.idle_timeout import with_timeout
from scalewatch.model.errors import SourceError


@pytest.mark.parametrize(
    ("before", "after", "old"),
    [
        (
            "# é\r\nidle_timeout_minutes: 30  # why\r\nx: 30\r\n",
            "# é\r\nidle_timeout_minutes: 1.5  # why\r\nx: 30\r\n",
            "30 minutes",
        ),
        ("# top\n---\nx: 1", "# top\n---\nidle_timeout_minutes: 1.5\nx: 1", "not set"),
        ("idle_timeout_minutes:\nx: 1", "idle_timeout_minutes: 1.5\nx: 1", "not set"),
        (
            "idle_timeout_minutes: 5\navailable_node_types:\n  gpu: {idle_timeout_s: 600}\n",
            "idle_timeout_minutes: 1.5\navailable_node_types:\n  gpu: {idle_timeout_s: 90}\n",
            "5 minutes, 10 minutes for gpu",
        ),
    ],
)
def test_only_the_numbers_change(before, after, old):
    assert with_timeout(before, 90) == (after, old)


@pytest.mark.parametrize("config", [{"x": 1}, {"x": 1, "idle_timeout_minutes": 5}])
def test_the_launchers_json_stays_json(config):
    edited, _ = with_timeout(json.dumps(config), 120)
    assert json.loads(edited) == {"x": 1, "idle_timeout_minutes": 2}


@pytest.mark.parametrize(
    "text",
    ["", "- a", "a: [", "idle_timeout_minutes: &t 5\nx: *t", "x: &t 5\nidle_timeout_minutes: *t"],
)
def test_a_file_that_cannot_be_edited_safely_is_left_alone(text, tmp_path, monkeypatch):
    path = tmp_path / "cluster.yaml"
    path.write_text(text)
    monkeypatch.setattr(idle_timeout, "local_file", lambda _: str(path))
    with pytest.raises(SourceError, match="set `idle_timeout_minutes: 2`"):
        idle_timeout.change("127.0.0.1:6379", 120)
    assert path.read_text() == text


def test_a_link_and_its_files_mode_are_kept(tmp_path, monkeypatch):
    path, link = tmp_path / "cluster.yaml", tmp_path / "link.yaml"
    path.write_text("idle_timeout_minutes: 5\n")
    path.chmod(0o640)
    link.symlink_to(path)
    monkeypatch.setattr(idle_timeout, "local_file", lambda _: str(link))
    assert idle_timeout.change("127.0.0.1:6379", 600) == "5 minutes"
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("idle_timeout_minutes: 10\n", 0o640)
    assert sorted(tmp_path.iterdir()) == [path, link]


def test_a_head_elsewhere_gets_the_exact_change():
    with pytest.raises(SourceError, match=r"idle_timeout_minutes: 5`.*ray_bootstrap_config\.yaml"):
        idle_timeout.change("198.51.100.1:6379", 300)
