"""The clocks that a run and each kind of step take beside their data."""

RUN_CLOCKS = 118
"""From the doorbell to the end: a descriptor read, a data read and a write response."""

FENCE_CLOCKS = 100
"""To wait for every earlier write's response, and then for the first read."""

COPY_STEP_CLOCKS = 12
"""A step that uses no unit: mostly fetching its descriptor."""

JOINED_READ_CLOCKS = 1.5
"""One more read in the descriptor of such a step."""

UNIT_STEP_CLOCKS = 36
SHUFFLE_STEP_CLOCKS = 40
"""A step through a unit, which must empty before the next step's data may follow."""
