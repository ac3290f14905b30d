import errno
import os
import threading

import pytest

from streampe.abi.folders import cache_folder
from streampe.sim.fast.cache import cached
from streampe.sim.progress import ProgressReporter

KEY, OTHER = "a" * 32, "b" * 32


class Builder:
    def __init__(self):
        self.builds, self.notices = 0, []

    def build(self, folder):
        self.builds += 1
        (folder / "product").write_bytes(b"model")
        return folder / "product"

    def get(self, key=KEY, build=None):
        progress = ProgressReporter(self.notices.append)
        return cached(key, build or self.build, lambda path: path.read_bytes(), progress)


@pytest.fixture
def models(tmp_path, monkeypatch):
    monkeypatch.setenv("STREAMPE_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache" / "models"


@pytest.fixture
def builder(models):
    return Builder()


def test_builds_once_per_key(builder):
    assert [builder.get(), builder.get(), builder.get(OTHER)] == [b"model"] * 3
    assert builder.builds == 2


def test_a_damaged_entry_is_built_again(builder, models):
    builder.get()
    next(models.glob("*/*.so")).write_bytes(b"mod")
    assert (builder.get(), builder.builds) == (b"model", 2)


def test_an_interrupted_build_leaves_nothing(builder, models):
    def interrupted(folder):
        builder.build(folder)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        builder.get(build=interrupted)
    assert [path.suffix for path in models.iterdir()] == [".lock"]
    assert (builder.get(), builder.builds) == (b"model", 2)


def test_a_second_builder_waits_for_the_first(builder):
    results = []
    second = threading.Thread(target=lambda: results.append(builder.get()))

    def slow(folder):
        second.start()
        second.join(0.3)
        return builder.build(folder)

    results.append(builder.get(build=slow))
    second.join()
    assert (results, builder.builds) == ([b"model"] * 2, 1)


def test_a_build_clears_out_leftovers_and_nothing_else(builder, models):
    builder.get(OTHER)
    (models / "notes.txt").touch()
    for path in models.iterdir():
        os.utime(path, (0, 0))
    (models / f"{KEY}.partial-killed").mkdir()
    builder.get()
    assert sorted(path.name[:1] + path.suffix for path in models.iterdir()) == [
        "a",
        "a.lock",
        "n.txt",
    ]


def test_works_without_a_writable_cache(builder, models):
    models.parent.touch()
    assert builder.get() == b"model"
    assert "set STREAMPE_CACHE_DIR" in builder.notices[0]


def test_follows_the_xdg_convention(monkeypatch, tmp_path):
    monkeypatch.delenv("STREAMPE_CACHE_DIR", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert cache_folder() == tmp_path / "streampe"


def test_works_on_a_file_system_without_locks(builder, monkeypatch):
    def no_locks(*arguments):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr("fcntl.flock", no_locks)
    assert (builder.get(), builder.get(), builder.builds) == (b"model", b"model", 1)
