"""The engine on the bare processing system of a Zynq-7000 or a Zynq UltraScale+."""

from .top import ZynqTop

__all__ = ["ZynqTop"]
