"""Below tensors: bind nodes to addresses as a job, and run jobs on the engine."""
