"""Let short copies into consecutive places share a descriptor, as joined reads."""

from __future__ import annotations

from dataclasses import replace

from ....abi.descriptors import MAX_JOINED, Operator, Step, Write
from ....abi.parameters import MAX_TENSOR_BYTES
from .. import costs
from ..choice import Choice


def gathered(choice: Choice) -> Choice:
    """Merge each copy into the step before it, if that ends where it starts. This needs shuffle."""
    steps: list[Step] = []
    for step in choice.steps:
        if steps and _continues(steps[-1], step):
            reads = (*steps[-1].reads, *step.reads)
            run = steps[-1].write.pattern
            steps[-1] = Step(
                Operator.COPY,
                tuple(replace(read, turn=len(read.pattern.loops)) for read in reads),
                Write(replace(run, length=run.length + step.write.pattern.length)),
            )
        else:
            steps.append(step)
    saving = (len(choice.steps) - len(steps)) * (costs.COPY_STEP_CLOCKS - costs.JOINED_READ_CLOCKS)
    return choice._replace(clocks=choice.clocks - saving, steps=tuple(steps))


def _continues(first: Step, second: Step) -> bool:
    before, after = first.write.pattern, second.write.pattern
    return (
        before.end == after.address
        and not (before.loops or after.loops)
        and before.length + after.length <= MAX_TENSOR_BYTES
        and len(first.reads) + len(second.reads) <= MAX_JOINED
        and not (first.fence or second.fence)
        and all(each.operator == Operator.COPY and not each.conversion for each in (first, second))
    )
