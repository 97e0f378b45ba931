"""Whether a cluster stops or terminates the instances that it has done with."""

import contextlib
import json
import os
import tempfile
from typing import Any

from scalewatch.host import files
from scalewatch.model.errors import SourceError


def terminating_clusters(region: str) -> dict[str, bool]:
    """By cluster name, from the copies of its settings that Ray leaves on this machine.

    `ray up` keeps one in the temporary folder where it ran, and one in the head's home.
    """
    choices = {}
    for _, config in sorted(_configs(), key=lambda dated: dated[0]):
        provider = config.get("provider")
        if isinstance(provider, dict) and provider.get("region") == region:
            choices[str(config.get("cluster_name"))] = provider.get("cache_stopped_nodes") is False
    return choices


def _configs() -> list[tuple[float, dict[str, Any]]]:
    folder, paths = tempfile.gettempdir(), [os.path.expanduser("~/ray_bootstrap_config.yaml")]
    with contextlib.suppress(SourceError):
        names = files.list_folder(folder)
        paths += [os.path.join(folder, name) for name in names if name.startswith("ray-config-")]
    return [found for path in paths if (found := _read(path))]


def _read(path: str) -> tuple[float, dict[str, Any]] | None:
    import yaml

    try:
        # Anyone can write to the temporary folder, and terminating cannot be undone.
        if files.on_disk(path, lambda: os.lstat(path)).st_uid != os.getuid():
            return None
        data, modified = files.read_bytes(path)
        config = yaml.safe_load(data) if path.endswith(".yaml") else json.loads(data)["config"]
    except (SourceError, ValueError, KeyError, TypeError, RecursionError, yaml.YAMLError):
        return None
    return (modified, config) if isinstance(config, dict) else None
