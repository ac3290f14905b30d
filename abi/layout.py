"""Bit layouts in plain Python, from which hardware, driver, header and docs all derive."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from operator import index
from typing import Any

__all__ = ["Field", "Layout", "Word"]


@dataclass(frozen=True)
class Field:
    """An unsigned number of ``shape`` bits or a nested layout; with ``count``, an array of them."""

    name: str
    shape: int | Layout
    doc: str
    count: int | None = None

    @property
    def item_width(self) -> int:
        return self.shape if isinstance(self.shape, int) else self.shape.width

    @property
    def width(self) -> int:
        return self.item_width * (1 if self.count is None else self.count)


class Layout:
    """Fields packed without gaps, the first in the lowest bits."""

    def __init__(self, *fields: Field) -> None:
        self.fields = fields
        self.width: int = sum(field.width for field in fields)

    def __iter__(self) -> Iterator[tuple[int, Field]]:
        """Yield each field after its bit offset."""
        offset = 0
        for field in self.fields:
            yield offset, field
            offset += field.width

    def leaves(self) -> Iterator[tuple[int, Field]]:
        """Like iteration, with arrays and nested layouts flattened into names like ``a_0_b``."""
        for offset, field in self:
            for item in range(field.count or 1):
                name = field.name if field.count is None else f"{field.name}_{item}"
                start = offset + item * field.item_width
                if isinstance(field.shape, int):
                    yield start, Field(name, field.shape, field.doc)
                    continue
                for inner, leaf in field.shape.leaves():
                    yield start + inner, Field(f"{name}_{leaf.name}", leaf.shape, leaf.doc)

    def pack(self, /, **values: Any) -> int:
        """Return the bits for ``values``. Fields left out are zero."""
        word = 0
        for offset, field in self:
            if field.name not in values:
                continue
            value = values.pop(field.name)
            items = [value] if field.count is None else value
            if len(items) != (field.count or 1):
                raise ValueError(f"{field.name} takes {field.count} items, not {len(items)}")
            for position, item in enumerate(items):
                word |= _pack_item(field, item) << (offset + position * field.item_width)
        if values:
            raise ValueError(f"there is no field named {', '.join(values)}")
        return word

    def unpack(self, word: int) -> dict[str, int]:
        """Return the value of each of :meth:`leaves` in ``word``."""
        return {leaf.name: (word >> at) % (1 << leaf.width) for at, leaf in self.leaves()}

    def mask(self, name: str) -> int:
        """Return the bits that field ``name`` occupies."""
        return {field.name: ((1 << field.width) - 1) << at for at, field in self}[name]


def _pack_item(field: Field, item: Any) -> int:
    if isinstance(field.shape, Layout):
        return field.shape.pack(**item)
    if not 0 <= index(item) < 1 << field.shape:
        raise ValueError(f"{field.name} must lie in 0..{(1 << field.shape) - 1:,}, not {item:,}")
    return index(item)


class Word(Mapping[str, Any]):
    """Checked field values: a mapping for Amaranth's ``ctx.set``, and bits through ``int()``."""

    def __init__(self, layout: Layout, /, **values: Any) -> None:
        self.layout = layout
        self._bits = layout.pack(**values)
        self._values = values

    def __int__(self) -> int:
        return self._bits

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return f"Word({self._bits:#x}, {self._values})"
