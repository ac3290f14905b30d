"""Users' cores: their descriptions, and their Verilog rebuilt as plain Amaranth.

description, sources -> reading (Yosys) -> ports, netlist -> Core -> imported (Amaranth)
"""

from .components import import_verilog
from .core import Core, load_cores
from .description import Description, read_description

__all__ = ["Core", "Description", "import_verilog", "load_cores", "read_description"]
