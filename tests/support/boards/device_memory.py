"""An uncached mapping as ARM has it, where an unaligned access is a SIGBUS."""


class DeviceMemory:
    """Shows ``array``, but only to the kinds of indexing that numpy does element by element."""

    def __init__(self, array):
        assert array.ctypes.data % array.itemsize == 0, "SIGBUS"
        self._array = array

    def __len__(self):
        return len(self._array)

    def __array__(self, *arguments, **options):
        raise AssertionError("SIGBUS: a contiguous copy is a memcpy")

    def view(self, dtype):
        return DeviceMemory(self._array.view(dtype))

    def __getitem__(self, key):
        part = self._array[key]
        return DeviceMemory(part) if _is_contiguous(key) else part.copy()

    def __setitem__(self, key, value):
        assert not _is_contiguous(key), "SIGBUS: a contiguous copy is a memcpy"
        self._array[key] = value


def _is_contiguous(key):
    return isinstance(key, slice) and key.step in (None, 1, -1)
