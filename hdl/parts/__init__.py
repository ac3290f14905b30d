"""Small components from which the units and the engine are built. Not public."""
