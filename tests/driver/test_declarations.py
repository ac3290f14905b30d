"""What follows from an operator's one declaration, and what needs no device."""

import inspect
from dataclasses import fields

import numpy as np
import pytest

from streampe import driver, golden
from streampe.driver import Device
from streampe.driver.operators import Draw, Form, Operand
from streampe.driver.operators.calls import CALLS
from streampe.driver.operators.nodes import Span
from streampe.driver.operators.picking import PadOp, TakeOp
from streampe.driver.selftest.trial import Trial
from support.jobs.guarded import assert_same, open_compiled, run

MASKS = [name for name, declaration in CALLS.items() if declaration.__module__.endswith("masks")]
MODELLED = [name for name, declaration in CALLS.items() if not declaration.needs_core]
PADDLES = ["concat", "crop", "split", "sequence_expand", *MASKS]


@pytest.fixture(scope="module")
def device():
    with open_compiled() as device:
        yield device


@pytest.mark.parametrize("name", MODELLED)
def test_a_call_has_its_golden_models_signature_and_out(name):
    def parameters(function):
        return {
            p.name: (p.kind, p.default) for p in inspect.signature(function).parameters.values()
        }

    ours, theirs = parameters(getattr(Device, name)), parameters(getattr(golden, name))
    assert ours.pop("out") == (inspect.Parameter.KEYWORD_ONLY, None)
    assert list(ours.items())[1:] == [each for each in theirs.items() if each[0] != "x_lod"]
    assert getattr(Device, name).__doc__ == CALLS[name].__doc__


def test_examples_are_empty_only_as_often_as_asked():
    """The selftest would pass on empty tensors whatever the engine did."""
    assert all(Draw(seed, empty=0).array().size for seed in range(100))
    assert not any(Draw(seed, empty=1).array().size for seed in range(100))


@pytest.mark.parametrize("name", [name for name in MODELLED if name not in PADDLES])
def test_a_pe_takes_input_output_and_the_other_arguments(device, name):
    trial = Trial(CALLS[name], CALLS[name].example(Draw(1)))
    op = trial.op(lambda array, lod: device.tensor(array, lod=lod))
    others = {each.name: getattr(op, each.name) for each in fields(op)[2:]}
    pe = getattr(driver, name.title().replace("_", "") + "PE")(device, input=op.x, **others)
    assert_same(run(pe).param.output, *trial.expected(getattr(golden, name)))


def test_the_values_that_users_of_other_products_have_met(device):
    pixels = np.arange(12, dtype=np.int8).reshape(1, 2, 2, 3)
    planes = device.transpose(pixels, (0, 3, 1, 2)).view().ravel()
    assert planes.tolist() == [0, 3, 6, 9, 1, 4, 7, 10, 2, 5, 8, 11]
    spread = device.depth_to_space(np.arange(8).reshape(1, 8, 1, 1), 2, "CRD")
    assert spread.numpy().tolist() == [[[[0, 1], [2, 3]], [[4, 5], [6, 7]]]]
    padded = device.pad([[1, 2], [3, 4]], [[0, 1], [1, 0]])
    assert padded.numpy().tolist() == [[0, 1, 2], [0, 3, 4], [0, 0, 0]]


def moves(op):
    operation = op.trace()
    (node,) = operation.nodes([Operand.of(result.form) for result in operation.results])
    return node.moves


def vector(size):
    return Operand.of(Form((size,), np.dtype(np.uint8)))


@pytest.mark.parametrize(
    ("indices", "shape", "strides"),
    [
        (range(999, 0, -2), (500,), (-2,)),
        (np.arange(1000) // 4, (250, 4), (1, 0)),
        (np.arange(1000).reshape(10, 100).T.ravel(), (100, 10), (1, 100)),
    ],
)
def test_regular_indices_become_strides(indices, shape, strides):
    (move,) = moves(TakeOp(vector(1000), indices, 0))
    assert (move.source.shape, move.source.strides, move.picks) == (shape, strides, ())


def test_other_indices_and_paddings_become_few_spans():
    (move,) = moves(TakeOp(vector(1000), [*range(500), 7, 7, 7, -1], 0))
    assert move.picks == ((Span(0, 500), Span(7, 3, 0), Span(999, 1)),)
    (move,) = moves(PadOp(vector(5), 2, "reflect"))
    assert move.picks == ((Span(2, 2, -1), Span(0, 5), Span(3, 2, -1)),)
