"""The ways to do each kind of node. Each returns a `Choice`: its steps and their price."""
