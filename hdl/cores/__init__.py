"""What lies between the engine and users' cores: packing, counting, resets and registers."""
