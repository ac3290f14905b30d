"""A run that is ready for the doorbell."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from ..errors import DeviceError
from ..memory.block import Memory
from ..memory.ranges import Extent, Ranges


@dataclass(eq=False)
class Job:
    """Descriptors in device memory, and all that the runner needs to know about them.

    It holds the memory that its steps touch. With no ``list_bytes`` there is nothing to do.
    """

    list_bytes: int = 0
    settings: Sequence[tuple[int, int]] = ()
    """The registers to set before the doorbell, as (offset, value)."""
    names: Sequence[str] = ()
    """What each step is for, to tell users."""

    memories: Sequence[Memory] = ()
    writes: Sequence[Memory] = ()
    private: Sequence[Memory] = ()
    """The descriptors and the scratch memory, which the host never looks at again."""
    lines_used: Ranges = field(default_factory=Ranges)
    lines_written: Ranges = field(default_factory=Ranges)
    """The cache lines of ``memories`` and of ``writes``."""

    needs: Sequence[Extent] = ()
    """What must hold sound data beforehand."""
    targets: Sequence[Extent] = ()
    fills: Sequence[Extent] = ()
    """The ``targets`` of which every byte is written."""

    failure: DeviceError | None = None
    """Why the last run failed, until somebody has been told."""
