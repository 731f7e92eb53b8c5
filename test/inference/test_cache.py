import os

from marine_seg_ros.inference import cache
from marine_seg_ros.inference.cache import CacheEntry


def test_cache_entry_reads_a_corrupt_file_as_absent(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    entry = CacheEntry("a", ".blob", (1,))
    entry.write(b"content")
    assert entry.read() == b"content" and CacheEntry("a", ".blob", (2,)).read() is None
    entry.path.write_bytes(entry.path.read_bytes()[1:])
    assert entry.read() is None


def test_cache_entry_evicts_the_least_recently_used(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(cache, "MAX_ENTRIES_PER_SUFFIX", 2)
    entries = [CacheEntry("a", ".blob", (index,)) for index in range(3)]
    for index, entry in enumerate(entries[:2]):
        entry.write(b"content")
        os.utime(entry.path, (index, index))
    entries[0].read()
    entries[2].write(b"content")
    assert [entry.path.exists() for entry in entries] == [True, False, True]
