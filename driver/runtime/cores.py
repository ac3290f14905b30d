"""Access the registers of users' cores, through the engine's CORE_ACCESS and CORE_DATA."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ...abi.cores import ACCESS_TIMEOUT_CLOCKS, CORE_OFFSET_BITS
from ...abi.registers import CORE_ACCESS, CORE_DATA, CORE_STATUS
from ...golden.rules.arguments import integer
from ..errors import DeviceError
from .runner import Runner

REGISTER_BYTES = 4
REGISTER_VALUES = 1 << (8 * REGISTER_BYTES)


class CoreRegisters:
    """One core's AXI4-Lite port. An access first waits for any run, and never hangs."""

    def __init__(self, runner: Runner, number: int) -> None:
        self._runner, self._number = runner, number
        self.parameters = runner.parameters.cores[number]

    def __repr__(self) -> str:
        return f"<core {self.parameters.name!r}>"

    def read(self, offset: int) -> int:
        """Return the 32 bits at a byte ``offset``, unsigned."""
        return self._access(offset, None)

    def write(self, offset: int, value: int) -> None:
        """Write 32 bits, signed or not, at a byte ``offset``."""
        value = integer("value", value)
        if not -REGISTER_VALUES // 2 <= value < REGISTER_VALUES:
            raise ValueError(f"value must fit 32 bits, not be {value:#x}")
        self._access(offset, value % REGISTER_VALUES)

    def _access(self, offset: int, value: int | None) -> int:
        runner, name = self._runner, self.parameters.name
        if not self.parameters.control:
            raise ValueError(f"the core {name!r} has no registers: its description has no control")
        offset = integer("offset", offset)
        if offset not in range(0, 1 << CORE_OFFSET_BITS, REGISTER_BYTES):
            raise ValueError(
                f"offset must be a multiple of {REGISTER_BYTES} from 0 to below "
                f"{1 << CORE_OFFSET_BITS:#x}, not {offset:#x}"
            )
        request = CORE_ACCESS.layout.pack(offset=offset, core=self._number, write=value is not None)
        with runner.lock:
            runner.require_open()
            runner.finish()
            # Ctrl-C may have left an access under way, and the engine would ignore this one.
            self._await_outcome()
            if value is not None:
                runner.backend.write_register(CORE_DATA.offset, value)
            runner.backend.write_register(CORE_ACCESS.offset, request)
            outcome = self._await_outcome()
            data = runner.backend.read_register(CORE_DATA.offset)

        access = f"a {'read' if value is None else 'write'} at offset {offset:#x}"
        if outcome["unanswered"]:
            raise DeviceError(
                f"the core {name!r} did not answer {access} in {ACCESS_TIMEOUT_CLOCKS:,} clocks, "
                "and was reset"
            )
        if outcome["refused"]:
            raise DeviceError(f"the core {name!r} answered {access} with an error")
        return data

    def _await_outcome(self) -> dict[str, int]:
        # Each poll takes several clocks, so the engine's own limit comes first.
        for _ in range(ACCESS_TIMEOUT_CLOCKS):
            status = self._runner.backend.read_register(CORE_STATUS.offset)
            outcome = CORE_STATUS.layout.unpack(status)
            if not outcome["accessing"]:
                return outcome
        raise DeviceError(f"the engine's CORE_STATUS register stays at {status:#x}")


class Cores(Mapping[str, CoreRegisters]):
    """A device's cores, by name."""

    def __init__(self, runner: Runner) -> None:
        self._engine = runner.parameters
        numbered = enumerate(self._engine.cores)
        self._cores = {core.name: CoreRegisters(runner, number) for number, core in numbered}

    def __getitem__(self, name: str) -> CoreRegisters:
        try:
            return self._cores[self._engine.core(name).name]
        except ValueError as error:
            raise KeyError(str(error)) from None

    def __iter__(self) -> Iterator[str]:
        return iter(self._cores)

    def __len__(self) -> int:
        return len(self._cores)

    def __repr__(self) -> str:
        return repr(self._cores)
