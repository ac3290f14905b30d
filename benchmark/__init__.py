"""What ``streampe bench`` and ``streampe demo`` measure."""
