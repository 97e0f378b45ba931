"""The name of the theme that the user chose. A hung or read-only home only loses the choice."""

import os
import threading
from collections.abc import Callable

from scalewatch.host.private import config_folder, make_folder, replace_file

_PATIENCE_SECONDS = 0.05
_LONGEST_NAME = 100


class SavedTheme:
    def __init__(self, folder: str | None = None) -> None:
        self._folder = folder or config_folder()
        self._path = os.path.join(self._folder, "theme")
        self._name = ""
        self._writing = threading.Lock()
        self._thread = threading.Thread(target=self._read, name="theme", daemon=True)
        self._thread.start()

    def name(self) -> str:
        """Empty if none was saved, or if the file has not answered yet."""
        self.wait()
        return self._name

    def save(self, name: str, failed: Callable[[str], None]) -> None:
        """Returns at once. `failed` is called with the reason, from another thread."""
        self._name = name
        self._thread = threading.Thread(target=self._write, args=[failed], daemon=True)
        self._thread.start()

    def wait(self, seconds: float = _PATIENCE_SECONDS) -> None:
        self._thread.join(seconds)

    def _read(self) -> None:
        try:
            with open(self._path, encoding="utf-8", errors="replace") as file:
                saved = file.read(_LONGEST_NAME).strip()
        except OSError:
            return
        self._name = self._name or saved  # the user may have chosen one meanwhile

    def _write(self, failed: Callable[[str], None]) -> None:
        try:
            with self._writing:
                make_folder(self._folder)
                replace_file(self._path, f"{self._name}\n".encode())
        except OSError as error:
            failed(f"The theme cannot be kept in {self._path}: {error.strerror}.")
