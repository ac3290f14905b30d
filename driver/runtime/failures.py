"""The bytes that failed runs left undefined, until the failure has been raised."""

from __future__ import annotations

from ..errors import DeviceError
from ..memory.ranges import Extent, Ranges
from .job import Job


class FailedWrites:
    """A run that was started with ``wait=False`` may fail unnoticed, so its outputs are guarded.

    They are kept by address, so it makes no difference through which tensor they are read.
    """

    def __init__(self) -> None:
        self.by_failure: dict[DeviceError, Ranges] = {}

    def record(self, job: Job, failure: DeviceError) -> None:
        self.forget(job)
        job.failure = failure
        self.by_failure[failure] = Ranges(job.addresses(job.run.writes))

    def forget(self, job: Job) -> None:
        if job.failure is not None:
            self.by_failure.pop(job.failure, None)
            job.failure = None

    def raise_pending(self, job: Job) -> None:
        """Raise the failure of the job's last run, once."""
        if (failure := job.failure) is not None:
            self.forget(job)
            raise failure

    def mark_rewritten(self, extent: Extent) -> None:
        """Note that every byte of ``extent`` is written anew."""
        for failure, ranges in list(self.by_failure.items()):
            ranges.remove(extent)
            if not ranges:
                del self.by_failure[failure]

    def require_defined(self, extent: Extent) -> None:
        """Raise if a failed run was to write any byte of ``extent``."""
        for failure, ranges in self.by_failure.items():
            if ranges.overlaps(extent):
                raise DeviceError(
                    f"the run that was to write this tensor failed: {failure}",
                    fault=failure.fault,
                    step=failure.step,
                )
