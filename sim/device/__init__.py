"""The simulated devices: the engine, its memory, and a record of what crossed the bus."""
