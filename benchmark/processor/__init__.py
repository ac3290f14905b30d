"""The engine beside a Zynq's own processor. The emulated one imports this, so it stays light."""
