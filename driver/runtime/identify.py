"""Find out what answers at a back end's registers."""

from __future__ import annotations

from dataclasses import replace

from ...abi import ABI_VERSION, CoreParameters, EngineParameters, registers
from ...abi.ddr import on_board
from ..backend import Backend
from ..errors import DeviceError


def identify(backend: Backend) -> EngineParameters:
    """Return the engine's parameters, or refuse it. Nothing is written to an unknown device."""
    found = backend.read_register(registers.ID.offset)
    if found != registers.ENGINE_ID:
        raise DeviceError(
            f"no streampe engine answers: its ID register reads {found:#010x}, not "
            f"{registers.ENGINE_ID:#010x}; check the address, or load a bitstream "
            "made by `streampe build`"
        )
    version = backend.read_register(registers.VERSION.offset)
    if version != ABI_VERSION:
        raise DeviceError(
            f"the engine has ABI version {version}, but this driver needs version {ABI_VERSION}; "
            "rebuild the bitstream with `streampe build`, or install the streampe that built it"
        )
    config = backend.read_register(registers.CONFIG.offset)
    capabilities = backend.read_register(registers.CAPABILITIES.offset)
    try:
        engine = registers.decode_config(config, capabilities)
    except ValueError as error:
        raise DeviceError(
            f"the engine's CONFIG register reads {config:#010x}, which no engine has ({error}); "
            "load the bitstream again"
        ) from None
    engine = replace(engine, cores=_confirmed_cores(backend))
    return on_board(engine, backend.board, backend.clock_hz)


def _confirmed_cores(backend: Backend) -> tuple[CoreParameters, ...]:
    """Return the cores of the back end's manifest, if they are those that the engine has."""
    if backend.cores is None:
        return ()
    remedy = "use the manifest that was built with this bitstream"
    count = backend.read_register(registers.CORES.offset)
    if count != len(backend.cores):
        names = ", ".join(repr(core.name) for core in backend.cores) or "none"
        raise DeviceError(f"the engine has {count} cores, but the manifest lists {names}; {remedy}")
    for core, register in zip(backend.cores, registers.CORE_DIGESTS):
        digest = backend.read_register(register.offset)
        if digest != core.digest:
            raise DeviceError(
                f"the manifest's core {core.name!r} has the digest {core.digest:#010x}, but the "
                f"engine's has {digest:#010x}; {remedy}"
            )
    return backend.cores
