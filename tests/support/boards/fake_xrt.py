"""XRT, which PYNQ 3.0 calls as a C library and later releases as the module pyxrt."""

import ctypes
import weakref
from types import SimpleNamespace

from streampe.driver.errors import OutOfDeviceMemory
from streampe.driver.memory.arena import Arena
from support.boards.zynq_board import MEMORY_BYTES

PAGE = 4096
TO_DEVICE, FROM_DEVICE = 0, 1
CACHEABLE = 1 << 24
NULL_BO = 0xFFFF_FFFF


class FakeXrt:
    """Buffer objects in the board's cached memory. A handle is the buffer's offset there."""

    def __init__(self, board):
        self._board, self._arena, self._sizes = board, Arena(MEMORY_BYTES), {}
        self.mapped = set()
        """The handles of the buffers that the process may still touch."""

    def allocate(self, nbytes, flags):
        assert flags & CACHEABLE, "buffers must be cached"
        nbytes += -nbytes % PAGE
        handle = self._arena.allocate(nbytes)
        self._sizes[handle] = nbytes
        return handle

    def free(self, handle):
        del self._sizes[handle]
        self._arena.free(handle)

    def map(self, handle):
        self.mapped.add(handle)
        return (ctypes.c_char * self._sizes[handle]).from_buffer(self._board.cache.cpu, handle)

    def sync(self, handle, direction, nbytes=None, offset=0):
        assert handle in self.mapped, "a freed buffer was used"
        nbytes = self._sizes[handle] if nbytes is None else nbytes
        assert 0 <= offset <= self._sizes[handle] - nbytes
        cache = self._board.cache
        (cache.clean if direction == TO_DEVICE else cache.invalidate)(handle + offset, nbytes)

    def libc(self):
        """PYNQ unmaps a buffer itself."""

        def munmap(pointer, nbytes):
            self.mapped.remove(pointer.value - self._board.cache.cpu.ctypes.data)

        return SimpleNamespace(munmap=munmap)

    def libxrt_core(self):
        def allocate(device, nbytes, domain, flags):
            try:
                return self.allocate(nbytes, flags)
            except OutOfDeviceMemory:
                return NULL_BO

        def describe(device, handle, properties):
            properties.size = self._sizes[handle]
            properties.paddr = self._board.memory_base + handle

        def succeed(*arguments):
            return 0

        return SimpleNamespace(
            xclOpen=lambda *arguments: 1,
            xclAllocBO=allocate,
            xclFreeBO=lambda device, handle: self.free(handle),
            xclMapBO=lambda device, handle, write: ctypes.pointer(self.map(handle)),
            xclGetBOProperties=describe,
            xclSyncBO=lambda device, *arguments: self.sync(*arguments) or 0,
            xclGetDeviceInfo2=succeed,
            xclLockDevice=succeed,
            xclUnlockDevice=succeed,
            xclLoadXclBin=succeed,
        )

    def pyxrt(self):
        xrt = self

        class BufferObject:
            flags = SimpleNamespace(normal=0, cacheable=CACHEABLE)

            def __init__(self, device, nbytes, flags, bank):
                self._handle = xrt.allocate(nbytes, flags)
                weakref.finalize(self, xrt.free, self._handle)

            def map(self):
                return memoryview(xrt.map(self._handle)).cast("B")

            def size(self):
                return xrt._sizes[self._handle]

            def address(self):
                return xrt._board.memory_base + self._handle

            def sync(self, direction):
                xrt.sync(self._handle, direction)

        class AnyName:
            def __getattr__(self, name):
                return name

        return SimpleNamespace(
            bo=BufferObject,
            device=lambda index: SimpleNamespace(get_info=str, load_xclbin=str),
            xrt_info_device=AnyName(),
            xclBOSyncDirection=SimpleNamespace(
                XCL_BO_SYNC_BO_TO_DEVICE=TO_DEVICE, XCL_BO_SYNC_BO_FROM_DEVICE=FROM_DEVICE
            ),
        )
