"""Compile a Python function of a device's calls, with no device."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

from numpy.typing import ArrayLike, DTypeLike

from ..abi import EngineParameters
from ..abi.manifest import read_engine
from ..abi.parameters import REGION_BYTES
from ..golden.rules.arguments import Array, Integers, array_and_type, show
from ..golden.rules.lod import LodLike
from .operators import Form, Op, Space
from .operators.calls import Calls
from .operators.converting import CopyOp
from .operators.nodes import Copy
from .operators.symbolic import SymbolicTensor
from .operators.tensors import TensorOwner, call_inputs, provide_outputs, set_labels
from .planner import Compilation, Dataflow, Executable

__all__ = ["planning_engine", "trace"]

EngineLike = EngineParameters | str | os.PathLike[str] | None


def trace(
    function: Callable[..., Mapping[str, Any]],
    inputs: Mapping[str, Any],
    *,
    engine: EngineLike = None,
) -> Executable:
    """Call ``function(d, **inputs)`` on stand-ins, and compile and fuse the calls that it makes.

    Each input is an array, a tensor or a ``Form``, of which the shape, the type, the layout and the
    LoD count. The function returns a dictionary of results. ``engine`` is a device's
    ``parameters``, or the path of a manifest.
    """
    if not isinstance(inputs, Mapping):
        raise TypeError(f"inputs must map names to arrays, tensors or forms, not {show(inputs)}")
    tracer = Tracer(planning_engine(engine))
    stand_ins = {name: tracer._input(name, example) for name, example in inputs.items()}
    results = function(tracer, **stand_ins)
    if not isinstance(results, Mapping):
        raise TypeError(f"the function must return a dictionary of results, not {show(results)}")
    for name, result in results.items():
        tracer._output(name, result)
    return Compilation(tracer._flow).executable


def planning_engine(engine: EngineLike) -> EngineParameters:
    """Return the engine that is given, that a manifest describes, or else the default one."""
    if isinstance(engine, str | os.PathLike):
        return read_engine(engine)
    if engine is not None and not isinstance(engine, EngineParameters):
        raise TypeError(
            f"engine must be device.parameters or a manifest's path, not {show(engine)}"
        )
    return engine or EngineParameters()


class StandIn(SymbolicTensor):
    """A tensor of a traced function. It has a shape, a type and a layout, but no elements."""

    __slots__ = ("_tracer",)

    def __init__(self, tracer: Tracer, form: Form, space: Space) -> None:
        super().__init__(form, space, tracer._address(space))
        self._tracer = tracer

    def __repr__(self) -> str:
        return f"<StandIn {self._form}{' view' if self._is_view else ''}>"

    def _no_elements(self, *arguments: object, **options: object) -> NoReturn:
        raise TypeError(
            f"{self!r} has no elements while the function is traced, so Python cannot branch on "
            "them, compute with them or write them; use the calls of d, or do that outside the "
            "function"
        )

    numpy = view = write = __array__ = __bool__ = __int__ = __float__ = _no_elements
    __lt__ = __le__ = __gt__ = __ge__ = _no_elements

    def _alias(self, form: Form) -> StandIn:
        return StandIn(self._tracer, form, self._view.space)

    def _require_writable(self, name: str) -> None:
        if self._view.space in self._tracer._flow.pinned:
            raise ValueError(
                f"{name} is an input of the traced function, which may write only what it has made"
            )
        super()._require_writable(name)


class Tracer(Calls[StandIn], TensorOwner[StandIn]):
    """The ``d`` of a traced function: it has a device's calls, and records them."""

    def __init__(self, engine: EngineParameters) -> None:
        self.parameters = engine
        self._flow = Dataflow(engine)
        self._addresses: dict[Space, int] = {}
        self._calls = 0

    def run(self, op: Op) -> Any:
        op.require_host_arguments()
        inputs = call_inputs(op, self, self._constant)
        operands = [x._operand(name) for name, x in inputs.items()]
        operation = op.describe_for(self.parameters, *operands)
        outputs = provide_outputs(op, inputs, operation.results, self)
        self._calls += 1
        nodes = operation.nodes([y._target() for y in outputs])
        self._flow.add(f"{op.name}, call {self._calls}", nodes)
        for output, result in zip(outputs, operation.results):
            set_labels(output, result)
        return outputs if op.many else outputs[0]

    def tensor(
        self,
        array: ArrayLike,
        *,
        channels_last: bool = False,
        aligned: bool = False,
        lod: LodLike | None = None,
        scale: ArrayLike | None = None,
    ) -> StandIn:
        """As a device's. Each run starts with ``array`` in it."""
        tensor: StandIn = self.run(CopyOp(array, channels_last=channels_last, aligned=aligned))
        if lod is not None:
            tensor.lod = lod
        if scale is not None:
            tensor.scale = scale
        return tensor

    def empty(
        self,
        shape: int | Integers,
        dtype: DTypeLike,
        *,
        channels_last: bool = False,
        aligned: bool = False,
        lod: LodLike | None = None,
        scale: ArrayLike | None = None,
    ) -> StandIn:
        """As a device's."""
        tensor = self.for_result(Form.checked(shape, dtype, channels_last, aligned))
        tensor.lod, tensor.scale = lod, scale
        self._flow.add("empty", [Copy((), zeros=tensor._target().padding())])
        return tensor

    def owned(self, name: str, value: object) -> StandIn:
        if isinstance(value, StandIn) and value._tracer is self:
            return value
        if isinstance(value, SymbolicTensor):
            raise TypeError(
                f"{name}, {value!r}, is captured from outside the traced function; make it one of "
                "the inputs, or capture an array, which is stored"
            )
        raise TypeError(f"{name} must be a tensor that the function has made, not {show(value)}")

    def for_result(self, form: Form) -> StandIn:
        return StandIn(self, form, Space(form.nbytes))

    def _address(self, space: Space) -> int:
        """Return a made-up address for ``space``, so that overlap checks keep spaces apart."""
        return self._addresses.setdefault(space, len(self._addresses) * REGION_BYTES)

    def _constant(self, form: Form, array: Array) -> StandIn:
        return StandIn(self, form, self._flow.constant(array, form).view.space)

    def _input(self, name: str, example: Any) -> StandIn:
        _require_name("an input", name)
        lod = None
        if isinstance(example, SymbolicTensor):
            form, lod = example._form, example.lod
        elif isinstance(example, Form):
            form = Form.checked(
                example.shape, example.dtype, example.channels_last, example.aligned
            )
        else:
            array, dtype = array_and_type(f"input {name!r}", example)
            form = Form.checked(array.shape, dtype, channels_last=False, aligned=False)
        operand = self._flow.input(name, form)
        assert operand is not None
        stand_in = StandIn(self, form, operand.view.space)
        stand_in.lod = lod
        self._flow.inputs[name] = stand_in._operand(name)
        return stand_in

    def _output(self, name: str, result: Any) -> None:
        _require_name("a result", name)
        title = f"the result {name!r}"
        tensor = self.owned(title, result)
        self._flow.output(
            name, self._flow.stored(title, tensor._operand(title), tensor._form), title
        )


def _require_name(what: str, name: object) -> None:
    if not isinstance(name, str):
        raise TypeError(f"the name of {what} must be a string, not {show(name)}")
