"""Just enough SVG for the timeline and the benchmark's chart."""

from __future__ import annotations

from xml.etree import ElementTree

INK, FAINT, RULE, STRIPE = "#1f2328", "#59636e", "#d1d9e0", "#f6f8fa"
BLUE, SKY, ORANGE, GREEN, GREY = "#0072b2", "#56b4e9", "#e69f00", "#009e73", "#8c959f"
"""These stay apart for readers with any common kind of colour blindness."""

_CHARACTER_WIDTH = 7


class Drawing:
    """A picture with its own white background, so that it reads on dark pages too."""

    def __init__(self, width: int, height: int, title: str) -> None:
        self._root = ElementTree.Element(
            "svg",
            {"xmlns": "http://www.w3.org/2000/svg", "viewBox": f"0 0 {width} {height}"}
            | {"width": str(width), "height": str(height), "role": "img"}
            | {"font-family": "Helvetica, Arial, sans-serif", "font-size": "12"},
        )
        self._add("title").text = _printable(title)
        self.box(0, 0, width, height, "#ffffff")

    def box(self, x: float, y: float, width: float, height: float, colour: str) -> None:
        self._add("rect", x=x, y=y, width=width, height=height, fill=colour)

    def path(self, outline: str, colour: str) -> None:
        self._add("path", d=outline, fill=colour)

    def text(self, x: float, y: float, text: str, colour: str = INK, **style: object) -> None:
        self._add("text", x=x, y=y, fill=colour, **style).text = _printable(text)

    def legend(self, x: float, y: float, colours: dict[str, str]) -> None:
        for label, colour in colours.items():
            self.box(x, y - 9, 10, 10, colour)
            self.text(x + 14, y, label)
            x += 28 + _CHARACTER_WIDTH * len(label)

    def __str__(self) -> str:
        ElementTree.indent(self._root, "")
        return ElementTree.tostring(self._root, encoding="unicode") + "\n"

    def _add(self, tag: str, **attributes: object) -> ElementTree.Element:
        values = {
            name.replace("_", "-"): f"{round(value, 2):g}"
            if isinstance(value, float)
            else str(value)
            for name, value in attributes.items()
        }
        return ElementTree.SubElement(self._root, tag, values)


def _printable(text: str) -> str:
    """XML has no way to hold most control characters."""
    return "".join(character if character.isprintable() else " " for character in text)
