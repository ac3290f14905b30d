"""The simulator beneath a board's stand-ins, in this process or in another Python's.

An emulated 32-bit Python cannot load the compiled model. It sets STREAMPE_TEST_NATIVE_PYTHON,
and that interpreter runs this module as a server: one JSON call a line, and memory in a file.
"""

import json
import os
import subprocess
import sys
import tempfile
from functools import partial

import numpy as np

NATIVE_PYTHON = os.environ.get("STREAMPE_TEST_NATIVE_PYTHON")


def can_simulate():
    """Amaranth's own simulator is too slow for these tests."""
    if NATIVE_PYTHON:
        return True
    from streampe.sim.fast.compiler import missing_tool

    return missing_tool() is None


def open_engine(parameters, memory_base, memory_bytes):
    options = vars(parameters) | {"memory_base": memory_base, "memory_bytes": memory_bytes}
    return _RemoteEngine(options) if NATIVE_PYTHON else _open(options)


def _open(options):
    from streampe.sim.backends import open_cxxrtl

    return open_cxxrtl(progress=False, **options)


class _RemoteEngine:
    def __init__(self, options):
        self._folder = tempfile.TemporaryDirectory()
        path = os.path.join(self._folder.name, "memory")
        self.memory = np.asarray(np.memmap(path, np.uint8, "w+", shape=options["memory_bytes"]))
        self.interrupt = False
        self._server = subprocess.Popen(
            [NATIVE_PYTHON, "-I", __file__, path, json.dumps(options)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def __getattr__(self, method):
        return partial(self._call, method)

    def close(self):
        self._server.communicate()
        self._folder.cleanup()

    def _call(self, method, *arguments, **options):
        print(json.dumps([method, arguments, options]), file=self._server.stdin, flush=True)
        result, self.interrupt = json.loads(self._server.stdout.readline())
        return result


def _serve(path, options):
    engine, shared = _open(json.loads(options)), np.memmap(path, np.uint8, "r+")
    for line in sys.stdin:
        method, arguments, options = json.loads(line)
        engine.memory[:] = shared
        result = getattr(engine, method)(*arguments, **options)
        shared[:] = engine.memory
        print(json.dumps([result, engine.interrupt]), flush=True)


if __name__ == "__main__":
    _serve(*sys.argv[1:])
