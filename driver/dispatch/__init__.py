"""From operators on tensors to jobs: outputs, labels, and init, apply and dispatch."""
