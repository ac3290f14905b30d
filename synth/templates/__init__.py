"""The text of every generated file other than the logic itself."""

from __future__ import annotations

from importlib import metadata, resources

import jinja2

_ENVIRONMENT = jinja2.Environment(
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


def render(template: str, /, **values: object) -> str:
    """Fill in ``template``. Nothing is escaped: pass only numbers and names that were checked."""
    source = resources.files(__name__).joinpath(f"{template}.jinja").read_text(encoding="utf-8")
    return _ENVIRONMENT.from_string(source).render(version=metadata.version("streampe"), **values)
