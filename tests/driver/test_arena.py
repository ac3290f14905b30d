import re
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from streampe.driver.errors import OutOfDeviceMemory
from streampe.driver.memory.arena import Arena


def test_blocks_are_aligned_and_best_fit():
    arena = Arena(1024)
    assert [arena.allocate(n) for n in (1, 64, 65, 1)] == [0, 64, 128, 256]
    arena.allocate(64)
    arena.free(0)
    arena.free(64)
    arena.free(256)
    assert [arena.allocate(n) for n in (10, 100, 10)] == [256, 0, 384]


def test_matches_a_map_of_used_blocks():
    rng, arena, used, live = np.random.default_rng(0), Arena(64 * 40), bytearray(40), {}
    for _ in range(3000):
        if live and rng.random() < 0.45:
            start = list(live)[rng.integers(len(live))]
            count = live.pop(start)
            arena.free(64 * start)
            used[start : start + count] = bytes(count)
            continue
        count = int(rng.integers(1, 9))
        holes = {hole.start(): len(hole[0]) for hole in re.finditer(b"\0{%d,}" % count, used)}
        if not holes:
            with pytest.raises(OutOfDeviceMemory):
                arena.allocate(64 * count)
        else:
            start, rest = divmod(arena.allocate(64 * count - int(rng.integers(64))), 64)
            assert (holes[start], rest) == (min(holes.values()), 0)
            used[start : start + count], live[start] = b"\1" * count, count
        assert arena.free_bytes == 64 * used.count(0)


def test_small_holes_do_not_slow_it_down():
    def lines_run(holes):
        arena, lines = Arena(1 << 24), []
        for offset in [arena.allocate(64) for _ in range(2 * holes)][::2]:
            arena.free(offset)
        arena.allocate(128)
        previous = sys.gettrace()
        sys.settrace(trace := lambda *event: lines.append(event) or trace)
        try:
            arena.allocate(128)
        finally:
            sys.settrace(previous)
        return len(lines)

    assert lines_run(2000) == lines_run(2)


def test_running_out_gives_the_sizes():
    arena = Arena(4100)
    first, _ = arena.allocate(1024), arena.allocate(1024)
    arena.free(first)
    with pytest.raises(OutOfDeviceMemory, match=r"3,000 bytes .* 3,072 of 4,096 .* 2,048"):
        arena.allocate(3000)


def test_misuse_is_refused():
    arena = Arena(128)
    arena.free(arena.allocate(1))
    with pytest.raises(ValueError, match="no block"):
        arena.free(0)
    with pytest.raises(ValueError, match="at least 1"):
        arena.allocate(0)


def test_free_may_interrupt_allocate_at_any_line():
    arena = Arena(64 * 100)
    blocks = [arena.allocate(64) for _ in range(20)]

    def trace(frame, event, arg):
        if blocks:
            arena.free(blocks.pop())
        return trace

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        offset = arena.allocate(128)
    finally:
        sys.settrace(previous)
    assert not blocks
    arena.free(offset)
    assert arena.allocate(64 * 100) == 0


def test_threads_never_share_a_block():
    arena = Arena(64 * 4000)
    with ThreadPoolExecutor(4) as pool:
        offsets = list(pool.map(arena.allocate, [64] * 4000))
        assert len(set(offsets)) == 4000
        list(pool.map(arena.free, offsets))
    assert arena.allocate(arena.size) == 0
