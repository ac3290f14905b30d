"""What `streampe selftest` runs on a device: checks of each operator, and timed workloads."""
