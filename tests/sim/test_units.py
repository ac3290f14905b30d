# amaranth: UnusedElaboratable=no
import numpy as np
import pytest
from amaranth.hdl import Module
from amaranth.lib import wiring

from streampe import abi
from streampe.hdl import Concat, Crop, Logical, SequenceExpand
from streampe.sim import CycleLimitError, ProtocolError, UnitJob, run_unit

A = np.arange(1, 16, dtype=np.float16).reshape(5, 3)
B = -A[:, :1]
JOIN = abi.concat_command([A.shape, B.shape], 1)
WHOLE = abi.crop_command([15], [0], [15])


def test_arrays_go_in_and_come_out():
    result = run_unit(Concat(), UnitJob(JOIN, A, B, shape=(5, 4)), stall=0.3)
    assert result.output.dtype == np.float16
    assert result.output.tolist() == np.hstack([A, B]).tolist()
    assert result.status == []


@pytest.mark.parametrize("array", [np.asfortranarray(A), A.astype(">f2"), A.astype(np.int16)])
def test_an_array_is_sent_in_c_order_and_little_endian(array):
    output = run_unit(Crop(), UnitJob(WHOLE, array)).output
    assert (output.dtype, output.tolist()) == (array.dtype, list(range(1, 16)))
    bits = run_unit(Crop(), UnitJob(WHOLE, array, dtype="<u2")).output
    assert bits.tobytes() == array.astype(array.dtype.newbyteorder("<")).tobytes()


def test_each_job_has_its_output_and_cycles_even_if_empty():
    nothing = abi.crop_command(A.shape, [0, 1], [5, 0])
    result = run_unit(Crop(), UnitJob(WHOLE, A), UnitJob(nothing, A), UnitJob(WHOLE, -A))
    assert [output.tolist() for output in result.outputs] == [[*A.flat], [], [*(-A).flat]]
    assert {port: list(map(len, jobs)) for port, jobs in result.cycles.items()} == {
        "cmd": [1, 1, 1],
        "i": [4, 4, 4],
        "o": [4, 0, 4],
    }
    first, _, last = result.cycles["o"]
    assert result.gaps() == [last[0] - first[-1] - 1]
    with pytest.raises(ValueError, match="there were 3 jobs"):
        result.output  # noqa: B018


def test_logical_gives_a_mask_or_bools():
    x = np.float16([0, 2, -0.0, np.nan, 0])
    mask, bools = (UnitJob(abi.logical_command("not", [5], mask=m), x) for m in (True, False))
    outputs = run_unit(Logical(), mask, bools).outputs
    assert [output.dtype for output in outputs] == [np.float16, bool]
    assert [output.tolist() for output in outputs] == [[1, 0, 1, 0, 1]] * 2


def test_sequence_expand_takes_a_list_of_beats():
    jobs = [UnitJob(abi.sequence_expand_commands([3, 12], n), A) for n in ([0, 0], [2, 0])]
    outputs = run_unit(SequenceExpand(), *jobs).outputs
    assert [output.tolist() for output in outputs] == [[], [1, 2, 3, 1, 2, 3]]


def test_status_pulses_are_collected():
    result = run_unit(
        Crop(), UnitJob(WHOLE, A[:4]), UnitJob(WHOLE, np.tile(A, 2)), UnitJob(WHOLE, A)
    )
    assert result.faults == ["short", "long"]
    assert result.status[0][0] < result.status[1][0]


def test_one_port_can_stall_alone(tmp_path):
    free = run_unit(Concat(), UnitJob(JOIN, A, B))
    slow = run_unit(Concat(), UnitJob(JOIN, A, B), stall={"o": 0.9}, vcd=tmp_path / "unit.vcd")
    assert slow.cycles["cmd"] == free.cycles["cmd"]
    assert slow.cycles["o"][0][-1] > free.cycles["o"][0][-1] + 10
    assert "$enddefinitions" in (tmp_path / "unit.vcd").read_text()


def test_a_missing_packet_ends_in_an_error_not_a_hang():
    with pytest.raises(CycleLimitError, match="o has ended 0 of 1 packets"):
        run_unit(Concat(), UnitJob(JOIN, A))


class Spoilt(Crop):
    """Passes its input straight on, but for one field."""

    def __init__(self, **fields):
        super().__init__()
        self.fields = fields

    def elaborate(self, platform):
        m = Module()
        wiring.connect(m, wiring.flipped(self.i), wiring.flipped(self.o))
        m.d.comb += self.cmd.ready.eq(1)
        m.d.comb += [self.o.payload[name].eq(value) for name, value in self.fields.items()]
        return m


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"keep": 0b0111}, "keep=0111 with last=0"),
        ({"keep": 0b1110, "last": 1}, "keep=1110 with last=1"),
        ({"keep": 0, "last": 1}, "keep=0000 with last=1"),
        ({"last": 1}, "4 packets, but the commands ask for 1"),
    ],
)
def test_catches_a_malformed_packet(fields, message):
    with pytest.raises(ProtocolError, match=message):
        run_unit(Spoilt(**fields), UnitJob(WHOLE, A))


def test_catches_a_stray_beat():
    with pytest.raises(ProtocolError, match="no command asks for"):
        run_unit(Spoilt(last=0, keep=15), UnitJob(abi.crop_command([15], [0], [0]), A))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: UnitJob(5, A), TypeError, "command must come from"),
        (lambda: UnitJob(WHOLE, [1, 2]), TypeError, "numpy array, not list"),
        (lambda: run_unit(Crop, UnitJob(WHOLE, A)), TypeError, "must be a stream unit"),
        (lambda: run_unit(Crop(), WHOLE, A), TypeError, "must be a UnitJob"),
        (
            lambda: run_unit(Crop(), UnitJob(WHOLE, A, A)),
            ValueError,
            "2 arrays, but this Crop takes 1",
        ),
        (
            lambda: run_unit(Concat(inputs=2), UnitJob(JOIN, A, B)),
            ValueError,
            "unit's own parameters",
        ),
        (lambda: run_unit(Crop(), UnitJob(WHOLE, A > 0)), ValueError, "bool is narrower"),
        (
            lambda: run_unit(Crop(), UnitJob(WHOLE, A), stall={"x": 0.1}),
            ValueError,
            "unit's ports are",
        ),
        (lambda: run_unit(Crop(), UnitJob(WHOLE, A, shape=[4, 4])), ValueError, "sent 30 bytes"),
    ],
)
def test_refuses_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()
