"""The stream units: each takes a command, and turns packets of elements into others."""
