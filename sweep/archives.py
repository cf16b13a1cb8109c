"""A few zip files of bounded size."""

import threading
import zipfile
import zlib
from pathlib import Path

MOST_ARCHIVES = 3
ARCHIVE_BYTES = 14 << 20
_ENTRY_OVERHEAD_BYTES = 1024


class Archives:
    def __init__(self, folder: Path) -> None:
        self._paths = [folder / f"kept-{n + 1}.zip" for n in range(MOST_ARCHIVES)]
        folder.mkdir(parents=True, exist_ok=True)
        if taken := [path for path in self._paths if path.exists()]:
            raise FileExistsError(f"{taken[0]} is from an earlier sweep; choose another folder")
        self._names: set[str] = set()
        self._lock = threading.Lock()

    def __contains__(self, name: str) -> bool:
        return name in self._names

    def add(self, name: str, data: bytes, spare: float = 0.0) -> bool:
        """Whether it fits and leaves that share of the last archive to what matters more."""
        size = len(zlib.compress(data, 1)) + _ENTRY_OVERHEAD_BYTES
        with self._lock:
            if name in self._names:
                return True
            for path in self._paths:
                room = ARCHIVE_BYTES * (1 - spare if path == self._paths[-1] else 1)
                if (path.stat().st_size if path.exists() else 0) + size <= room:
                    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as file:
                        file.writestr(name, data)
                    self._names.add(name)
                    return True
        return False
