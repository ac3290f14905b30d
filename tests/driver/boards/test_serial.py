"""The serial back end, through pyserial and a pseudo-terminal, against the simulated ECP5 top."""

import errno
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from streampe import golden
from streampe.abi import Fault, registers
from streampe.abi.serial import MAX_PAYLOAD_BYTES
from streampe.driver import DeviceError, open_device
from streampe.driver.boards import serial as serial_backend
from streampe.driver.errors import OutOfDeviceMemory
from streampe.driver.selftest.checks import check_operators
from support.boards.doubler import Doubler, doubled, noise
from support.boards.serial_board import MEMORY_BYTES, SerialBoard, Terminal
from support.boards.zynq_system import needs_simulator

serial = pytest.importorskip("serial")
pytestmark = needs_simulator


@pytest.fixture
def board():
    with SerialBoard() as board:
        yield board


@pytest.fixture
def device(board):
    with board.open() as device:
        yield device


def test_every_operator_equals_golden_on_a_noisy_line(board):
    board.add_noise(period=1000)
    with board.open(retries=50) as device:
        verdicts = list(check_operators(device, golden))
    assert len(verdicts) > 15
    assert [verdict for verdict in verdicts if verdict.skipped or verdict.problem] == []
    assert min(board.to_board.faults, board.to_host.faults) > 15


def test_tensors_of_several_frames_at_nearly_a_beat_a_clock(device, rng):
    job = Doubler(device, rng, rows=3 * MAX_PAYLOAD_BYTES // 12)
    assert job.works()
    assert device.stats.write_beats == 768
    assert device.stats.cycles < 768 + 200
    assert device.backend.clock_hz == 4_000_000


def test_an_intermediate_never_crosses_the_line(board, device, rng):
    x = noise(rng, 300, 6)
    big = device.concat([device.tensor(x)] * 2, 1)
    assert device.crop(big, [299, 0], [1, 12]).numpy().tobytes() == doubled(x[-1:])
    assert board.bytes_out < big.nbytes / 4
    assert board.bytes_in < x.nbytes + big.nbytes / 4


def test_a_needless_flush_does_not_undo_a_result(device, rng):
    job = Doubler(device, rng)
    for keep_a_view in False, True:
        view = job.output.view() if keep_a_view else None
        job.x.write(frame := noise(rng, 8, 6))
        job.pe.dispatch()
        job.output.flush()
        assert job.output.numpy().tobytes() == doubled(frame)
    assert view.tobytes() == doubled(frame)


def test_borrowed_memory(device, rng):
    x = noise(rng, 10, 6)
    host = device.tensor(x)
    by_view = device.wrap(host.view()[2:])
    by_address = device.from_address(host.device_address + 12, (8, 6), np.float16)
    assert device.concat([by_view, by_address], 1).numpy().tobytes() == (
        np.hstack([x[2:], x[1:9]]).tobytes()
    )
    with pytest.raises(ValueError, match=r"cannot reach.*device.tensor"):
        device.wrap(x)
    with pytest.raises(ValueError, match=r"cannot reach 2 bytes.*0x0..0x10000"):
        device.from_address(MEMORY_BYTES - 1, 2, np.int8)
    with pytest.raises(OutOfDeviceMemory, match=r"65,536 bytes.*more memory"):
        device.empty(MEMORY_BYTES, np.int8)


def test_threads_share_a_device(device):
    def work(seed):
        return Doubler(device, np.random.default_rng(seed), rows=1 + seed).works()

    with ThreadPoolExecutor(3) as pool:
        assert all(pool.map(work, range(3)))


def test_a_doorbell_whose_reply_is_lost_rings_once(board, device, rng):
    job = Doubler(device, rng)
    job.pe.dispatch()
    cycles, lost = device.stats.cycles, [True]
    board.to_host = lambda reply: [] if lost and lost.pop() else reply
    job.pe.dispatch()
    assert not lost
    assert device.stats.cycles == cycles
    assert job.works()


def test_late_replies_are_not_taken_for_later_ones(board, device):
    history = []

    def replay(reply):
        history.append(reply)
        return [byte for each in history[-4:] for byte in each]

    board.to_host = replay
    for value in 64, 128, 192:
        device.backend.write_register(registers.LIST_LOW.offset, value)
        assert device.backend.read_register(registers.LIST_LOW.offset) == value


@pytest.mark.parametrize("direction", ["to_board", "to_host"])
def test_a_dead_line_is_reported_and_the_device_survives_it(board, rng, direction):
    with board.open() as device:
        job = Doubler(device, rng)
        job.pe.dispatch()
        setattr(board, direction, lambda symbols: [])
        with pytest.raises(DeviceError, match=r"did not answer in 9 attempts.*cable"):
            job.output.numpy()
        setattr(board, direction, list)
        assert job.output.numpy().tobytes() == doubled(job.x.numpy())
        assert job.works()


@pytest.mark.parametrize("write", range(4))
def test_ctrl_c_in_the_middle_of_a_frame(device, rng, monkeypatch, write):
    job, writes, real_write = Doubler(device, rng), iter(range(100_000)), serial.Serial.write
    job.pe.dispatch()

    def cut_short(port, frame):
        if next(writes) == write:
            real_write(port, frame[:9])
            raise KeyboardInterrupt
        return real_write(port, frame)

    monkeypatch.setattr(serial.Serial, "write", cut_short)
    with pytest.raises(KeyboardInterrupt):
        job.pe.dispatch()
    assert job.works()


def test_a_reset_board_yields_an_error_and_not_its_blank_memory(board, rng):
    with board.open() as device:
        job = Doubler(device, rng)
        job.pe.dispatch()
        board.power_cycle()
        with pytest.raises(DeviceError, match=r"was reset.*open the device again"):
            job.output.numpy()
    with board.open() as device:
        assert Doubler(device, rng).works()


def test_a_fetch_beyond_the_memory_is_a_fault(device):
    backend = device.backend
    backend.write_register(registers.LIST_LOW.offset, MEMORY_BYTES)
    backend.write_register(registers.START.offset, 16)
    assert backend.wait(60)
    status = registers.STATUS.layout.unpack(backend.read_register(registers.STATUS.offset))
    assert status["fault"] == Fault.FETCH
    with pytest.raises(DeviceError, match="refused READ_REGISTER of 4 bytes at 0x1000"):
        backend.read_register(0x1000)


def test_an_unplugged_cable(board, device):
    board.unplug()
    with pytest.raises(DeviceError, match=r"failed.*check the cable"):
        device.tensor(np.zeros(4))


def test_one_owner_at_a_time(board, device, rng):
    with pytest.raises(DeviceError, match="in use by another process"):
        board.open()
    assert Doubler(device, rng).works()


def test_another_version_of_the_link(board, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(serial_backend, "LINK_VERSION", 2)
        with pytest.raises(DeviceError, match=r"version 1 of the serial link.*rebuild"):
            board.open()
    board.open().close()


@pytest.mark.parametrize("answer", [lambda _: b"", bytes, lambda _: b"login: " * 99])
def test_something_else_on_the_port(answer):
    with Terminal() as terminal:
        terminal.answer = answer
        with pytest.raises(DeviceError, match=r"did not answer in 3 attempts.*4,000,000 baud"):
            terminal.open(retries=2)


def test_no_retries_means_one_attempt():
    with Terminal() as terminal:
        terminal.answer = lambda _: b""
        with pytest.raises(DeviceError, match="did not answer in 1 attempt"):
            terminal.open(retries=0)


def test_ports_that_cannot_be_opened(tmp_path, monkeypatch):
    port = tmp_path / "none"
    with pytest.raises(DeviceError, match="list_ports"):
        open_device("serial", port=port)

    def denied(*arguments, **options):
        raise serial.SerialException(errno.EACCES, "could not open port")

    monkeypatch.setattr(serial, "Serial", denied)
    with pytest.raises(DeviceError, match=r"no permission.*dialout"):
        open_device("serial", port=port)
    monkeypatch.setitem(sys.modules, "serial", None)
    with pytest.raises(DeviceError, match="pip install pyserial"):
        open_device("serial", port=port)


@pytest.mark.parametrize(
    "option", [{"port": None}, {"baud": 0}, {"baud": 1e6}, {"retries": -1}, {"reply_timeout": 0}]
)
def test_bad_options(tmp_path, option):
    with pytest.raises((TypeError, ValueError), match=f"{next(iter(option))} must"):
        open_device("serial", **{"port": tmp_path / "none"} | option)
