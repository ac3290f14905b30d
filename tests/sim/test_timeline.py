from xml.etree import ElementTree

import numpy as np
import pytest

from streampe.driver import ConcatPE, CropPE, DeviceError, Program, open_device
from streampe.sim import StepActivity, Timeline, record
from streampe.sim.svg import BLUE, ORANGE


@pytest.fixture(scope="module")
def device():
    with open_device("sim") as device:
        yield device


def texts(svg):
    return [node.text for node in ElementTree.fromstring(svg).iterfind("{*}text")]


def concat(device, rows):
    inputs = [device.tensor(np.ones((rows, count), np.float16)) for count in (3, 1)]
    return ConcatPE(device, inputs=inputs, axis=1)


@pytest.mark.parametrize("stall", [0, 0.4])
def test_every_word_goes_to_its_own_step(device, stall):
    device.backend.configure(stall=stall)
    rows = [40, 4, 4, 100, 8]
    program = Program(device, [concat(device, count) for count in rows])
    program.apply()
    with record(device) as timeline:
        program.dispatch()
    device.backend.configure(stall=0)
    assert [(len(step.reads), len(step.writes)) for step in timeline.steps] == [
        (n, n) for n in rows
    ]
    assert [step.name for step in timeline.steps] == [f"{n} concat" for n in range(5)]
    assert (timeline.cycles, timeline.bound) == (device.stats.cycles, sum(rows))
    assert len(timeline.fetches) == device.stats.read_beats - sum(rows)
    assert 0 < timeline.steps[0].reads[0] < timeline.steps[-1].writes[-1] < timeline.cycles


def test_a_dependent_step_is_seen_to_wait(device):
    first = concat(device, 64)
    first.init()
    second = CropPE(device, input=first.param.output, offsets=[0, 1], shape=[64, 2])
    program = Program(device, [first, second])
    program.apply()
    with record(device, names=["join", "cut"]) as timeline:
        program.dispatch()
    join, cut = timeline.steps
    assert cut.reads[0] > join.writes[-1] + 50
    assert (cut.bound, cut.cycles) == (64, cut.writes[-1] - cut.reads[0] + 1)
    assert {"join", "cut", f"{cut.cycles:,}", f"{64 / cut.cycles:.1%}"} <= {*texts(timeline.svg())}


def test_runs_are_laid_end_to_end_and_only_inside_the_block(device):
    pe = concat(device, 16)
    pe.apply()
    with record(device) as timeline:
        pe.dispatch()
        device.backend.run(50)
        pe.dispatch()
    pe.dispatch()
    first, second = timeline.steps
    assert timeline.cycles == 2 * device.stats.cycles
    assert (second.writes - first.writes).tolist() == [device.stats.cycles] * 16


def test_a_failed_run_is_drawn_as_far_as_it_came(device):
    pes = [concat(device, 200) for _ in range(3)]
    program = Program(device, pes)
    program.apply()
    address = pes[0].param.inputs[0].device_address
    device.backend.fail("read", address + 600, address + 601)
    with pytest.raises(DeviceError), record(device) as timeline:
        program.dispatch()
    device.backend.clear_faults()
    assert len(timeline.steps[0].reads) > 75
    assert timeline.steps[2].cycles == 0
    assert "2 concat" in texts(timeline.svg())


def timeline_of(*steps, cycles):
    timeline = Timeline()
    timeline.steps, timeline.cycles = list(steps), cycles
    return timeline


def test_bars_lie_where_the_words_moved(tmp_path):
    timeline = timeline_of(StepActivity("a", np.arange(0, 5), np.arange(5, 10)), cycles=10)
    timeline.save(tmp_path / "run.svg")
    paths = ElementTree.parse(tmp_path / "run.svg").iterfind("{*}path")
    outlines = {path.get("fill"): path.get("d") for path in paths}
    assert outlines[BLUE] == "M170 116.5H170.0V106.5H465.0V116.5Z"
    assert outlines[ORANGE] == "M170 117.5H465.0V127.5H760.0V117.5Z"
    assert timeline._repr_svg_() == (tmp_path / "run.svg").read_text("utf-8")


def test_names_stay_text():
    step = StepActivity("</text><a>&\0", np.arange(3), np.arange(3))
    assert "</text><a>& " in texts(timeline_of(step, cycles=9).svg())


def test_no_steps_and_very_many_steps_make_a_picture():
    assert texts(Timeline().svg())[0].startswith("0 steps in 0 cycles")
    steps = [StepActivity("x", np.array([n]), np.array([n + 1])) for n in range(1001)]
    labels = [text for text in texts(timeline_of(*steps, cycles=1002).svg()) if "steps " in text]
    assert (len(labels), labels[1], labels[-1]) == (92, "steps 0 to 10", "steps 990 to 1000")


def test_refuses_a_device_that_is_not_simulated():
    with pytest.raises(ValueError, match="needs a simulated device"), record(object()):
        pass
