"""What the tests' programs call, in the guest."""

import subprocess

import numpy as np

from streampe.driver import DeviceError, open_device


def sh(command):
    subprocess.run(command, shell=True, check=True)


def open_linux():
    return open_device("linux", timeout=120)


def attempt(device=None):
    """Print whether a concat on ``device``, or on a new one, works or why it is refused."""
    x = np.arange(77, dtype=np.float16).reshape(7, 11)
    try:
        if device is None:
            with open_linux() as device:
                return attempt(device)
        assert device.concat([x, -x], axis=1).numpy().tobytes() == np.hstack([x, -x]).tobytes()
        print("works")
    except DeviceError as error:
        print("refused:", error)
