"""What a run and each kind of step take beside their data."""

RUN_CLOCKS = 118
"""What a run takes beside its steps: a descriptor read, a data read and a write response."""

FENCE_CLOCKS = 100

COPY_STEP_CLOCKS = 12
JOINED_READ_CLOCKS = 1.5
UNIT_STEP_CLOCKS = 36
SHUFFLE_STEP_CLOCKS = 40
