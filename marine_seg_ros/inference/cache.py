"""The disk cache of results that are derived from model files, under ~/.cache/marine_seg."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from marine_seg_ros.utils.files import write_bytes

MAX_ENTRIES_PER_SUFFIX = 32
_CHECKSUM_BYTES = 32


class CacheEntry:
    """A file that is identified by `key`, and read as absent if its checksum is wrong."""

    def __init__(self, name: str, suffix: str, key: tuple[object, ...]) -> None:
        root = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
        key_digest = hashlib.sha256(repr(key).encode()).hexdigest()[:20]
        self.path = root / "marine_seg" / f"{name[:80]}-{key_digest}{suffix}"

    def read(self) -> bytes | None:
        try:
            data = self.path.read_bytes()
        except OSError:
            return None
        content, checksum = data[:-_CHECKSUM_BYTES], data[-_CHECKSUM_BYTES:]
        if hashlib.sha256(content).digest() != checksum:
            return None
        with suppress(OSError):
            os.utime(self.path)  # eviction is by last use
        return content

    def write(self, content: bytes) -> None:
        """Store `content`, and evict the least recently used entries. May raise OSError."""
        write_bytes(self.path, content + hashlib.sha256(content).digest())
        with suppress(FileNotFoundError):  # another process is evicting too
            paths = sorted(self.path.parent.glob(f"*{self.path.suffix}"), key=os.path.getmtime)
            for path in paths[:-MAX_ENTRIES_PER_SUFFIX]:
                if path != self.path:  # a vehicle's clock can be behind the older entries
                    path.unlink()

    def try_write(self, content: bytes) -> bool:
        """Store `content` if the cache directory is writable, and return whether it was."""
        try:
            self.write(content)
        except OSError:
            return False
        return True
