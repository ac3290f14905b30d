"""An element between its type in memory and its bits in a core's beat."""

from __future__ import annotations

from amaranth import Cat, Const, Mux, Value

from ...abi.cores import CoreStream


def pack(kind: CoreStream, element: Value) -> Value:
    """Return the bits that a core gets for ``element``, saturated to its type.

    As ``int4``, the bytes 05, 64, fd and 9c become 5, 7, d and 8. As ``bipolar``: 1, 1, 0 and 0.
    """
    bits, sign = kind.element_bits, element[-1]
    if kind.type == "bipolar":
        return element.any() & ~sign
    if bits == len(element):
        return element
    if kind.type.startswith("uint"):
        return element[:bits] | element[bits:].any().replicate(bits)
    # A signed value fits if all the bits that are dropped equal its new sign bit.
    extension = element[bits - 1 :]
    fits = extension.all() | ~extension.any()
    nearest_limit = Cat((~sign).replicate(bits - 1), sign)
    return Mux(fits, element[:bits], nearest_limit)


def unpack(kind: CoreStream, bits: Value) -> Value:
    """Return the element in memory for a core's ``bits``. A ``bipolar`` 0 is -1."""
    spare = 8 * kind.element_bytes - kind.element_bits
    if kind.type == "bipolar":
        return Cat(Const(1, 1), (~bits).replicate(spare))
    if kind.type.startswith("int"):
        return Cat(bits, bits[-1].replicate(spare))
    return Cat(bits, Const(0, spare))
