import io

import pytest

from streampe.sim import progress
from streampe.sim.progress import ProgressReporter


class Terminal(io.StringIO):
    def isatty(self):
        return True


def shown(monkeypatch, stream, option, seconds):
    """Update at each of ``seconds``, and return what ``stream`` got."""
    now = 0
    monkeypatch.setattr(progress, "time", type("Time", (), {"monotonic": lambda: now}))
    monkeypatch.setattr("sys.stderr", stream)
    report = ProgressReporter(option)
    for now in seconds:  # noqa: B007
        report.update("busy")
    report.finish()
    return stream.getvalue()


def test_a_terminal_gets_one_line_that_is_cleared(monkeypatch):
    text = shown(monkeypatch, Terminal(), True, [0.5, 1, 1.5, 2])
    assert text == "\rbusy (1 s)\rbusy (2 s)\r          \r"


def test_a_log_gets_a_line_now_and_then(monkeypatch):
    text = shown(monkeypatch, io.StringIO(), True, range(40))
    assert text == "streampe: busy (15 s)\nstreampe: busy (30 s)\n"


def test_a_function_or_nobody_may_be_told_instead(monkeypatch):
    said = []
    assert shown(monkeypatch, Terminal(), said.append, [0.5, 1]) == ""
    assert shown(monkeypatch, Terminal(), False, [20]) == ""
    assert said == ["busy (1 s)"]
    with pytest.raises(TypeError, match="progress must be True, False or a function, not 'yes'"):
        ProgressReporter("yes")
