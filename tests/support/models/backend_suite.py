"""ONNX's backend suite through a Session, beside plain onnxruntime.

    python -m support.models.backend_suite [shipped] [networks] [constant] [restamped] [--only TEXT]

Wherever plain onnxruntime gives an answer, a Session must give the same. Where it gives none, a
Session must refuse the model or give the suite's answer.
"""

import argparse
import sys
import warnings
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper
from onnx.backend.test.loader import DATA_DIR, load_model_tests

from streampe.driver import open_device
from streampe.model import Session, runtime

from .graphs import plain_options

OLDEST_OPSET = 7
RANDOM_OPERATORS = {
    *("Bernoulli", "Multinomial", "Dropout"),
    *("RandomUniform", "RandomUniformLike", "RandomNormal", "RandomNormalLike"),
}


class SuiteCase(NamedTuple):
    """``expected`` is None where the suite has no answer: for a model that we have restamped."""

    name: str
    model: onnx.ModelProto
    feeds: dict
    expected: list | None


def shipped():
    kinds = {"node", *(path.name for path in Path(DATA_DIR).iterdir())} - {"light", "real"}
    for kind in sorted(kinds):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            cases = sorted(load_model_tests(kind=kind), key=lambda case: case.name)
        for case in cases:
            model = case.model or onnx.load(Path(case.model_dir, "model.onnx"))
            inputs, expected = case.data_sets[0] if case.data_sets else stored_data(case, model)
            feeds = dict(zip((x.name for x in fed_inputs(model)), map(as_value, inputs)))
            yield SuiteCase(case.name, model, feeds, list(map(as_value, expected)))


def networks():
    """The suite's whole networks, which have their weights as ConstantOfShape nodes."""
    for path in sorted(Path(DATA_DIR, "light").glob("*.onnx")):
        model = onnx.load(path)
        [x] = fed_inputs(model)
        shape = [n.dim_value for n in x.type.tensor_type.shape.dim]
        feeds = {x.name: np.random.default_rng(0).random(shape, np.float32)}
        yield SuiteCase(path.stem, model, feeds, None)


def constant():
    """Each case with its input tensors stored as weights, so that folding computes it."""
    for name, model, feeds, expected in shipped():
        arrays = {key: x for key, x in feeds.items() if isinstance(x, np.ndarray)}
        tensors = [
            x for x in model.graph.input if x.name in arrays and x.type.HasField("tensor_type")
        ]
        if tensors:
            copy = copied(model)
            copy.ir_version = max(copy.ir_version, 4)
            for x in tensors:
                copy.graph.input.remove(x)
                copy.graph.initializer.append(numpy_helper.from_array(arrays[x.name], x.name))
            left = {x.name: feeds[x.name] for x in fed_inputs(copy)}
            yield SuiteCase(f"{name} of constants", copy, left, expected)


def restamped():
    """Each case, as it is and of constants, in every older opset that changes an operator of it."""
    for cases in shipped(), constant():
        for name, model, feeds, _ in cases:
            for version in older_opsets(model):
                copy = copied(model)
                for opset in copy.opset_import:
                    if not opset.domain:
                        opset.version = version
                yield SuiteCase(f"{name} in opset {version}", copy, feeds, None)


def older_opsets(model):
    """Return the first opset of each older combination of forms that the operators have had."""
    own = next((x.version for x in model.opset_import if not x.domain), 0)
    operators = sorted({node.op_type for node in model.graph.node if not node.domain})
    forms = {}
    for version in range(OLDEST_OPSET, own + 1):
        if all(onnx.defs.has(op, version) for op in operators):
            form = tuple(onnx.defs.get_schema(op, version).since_version for op in operators)
            forms.setdefault(form, version)
    return [version for version in forms.values() if version < own]


def copied(model):
    return onnx.load_model_from_string(model.SerializeToString())


def fed_inputs(model):
    weights = {x.name for x in model.graph.initializer}
    return [x for x in model.graph.input if x.name not in weights]


def stored_data(case, model):
    folder = Path(case.model_dir, "test_data_set_0")
    for side, values in ("input", fed_inputs(model)), ("output", model.graph.output):
        kinds = [x.type.HasField("sequence_type") for x in values]
        yield [
            (onnx.SequenceProto if is_sequence else onnx.TensorProto).FromString(
                (folder / f"{side}_{k}.pb").read_bytes()
            )
            for k, is_sequence in enumerate(kinds)
        ]


def as_value(x):
    if isinstance(x, onnx.TensorProto):
        return numpy_helper.to_array(x)
    if isinstance(x, onnx.SequenceProto):
        return numpy_helper.to_list(x)
    return x if x is None or isinstance(x, list | dict) else np.asarray(x)


def assert_close(got, want, *, values=True):
    if isinstance(want, list):
        assert len(got) == len(want)
        for pair in zip(got, want):
            assert_close(*pair, values=values)
    elif not isinstance(want, np.ndarray):
        assert got == want
    else:
        if got.dtype.type.__module__ != "numpy" and want.dtype == np.uint8:
            got = got.view(np.uint8)  # onnxruntime gives 8-bit floats as their bytes.
        assert (got.dtype, got.shape) == (want.dtype, want.shape), (got.dtype, got.shape)
        if values and want.dtype.kind in "biuOU":
            np.testing.assert_array_equal(got, want)
        elif values:
            tolerance = {"rtol": 1e-3, "atol": 1e-3 if want.itemsize < 4 else 1e-6}
            np.testing.assert_allclose(got.astype(complex), want.astype(complex), **tolerance)


def is_random(model):
    nodes = [node for node in model.graph.node if node.op_type in RANDOM_OPERATORS]
    return any(node.op_type != "Dropout" or len(node.input) > 2 for node in nodes)


def check(case, device):
    """Return what came of one case, or raise."""
    _, model, feeds, expected = case
    try:
        plain = onnxruntime.InferenceSession(model.SerializeToString(), plain_options())
    except Exception:
        plain = None
    try:
        wanted = plain and plain.run(None, feeds)
    except Exception:
        wanted = None
    shapes = {name: x.shape for name, x in feeds.items() if isinstance(x, np.ndarray)}
    try:
        session = Session(model, device, input_shapes=shapes, min_bytes=0)
    except ValueError:
        if wanted is None:
            return "refused, as by onnxruntime"
        raise
    try:
        results = session.run(None, feeds)
    except ValueError:
        if plain and wanted is None:  # Only these inputs show it, or it would have been refused.
            return "failed on its inputs, as in onnxruntime"
        raise
    if wanted is not None:
        assert_close(results, wanted, values=not is_random(model))
        return "equal to onnxruntime"
    if expected is not None:
        try:
            assert_close(results, expected, values=not is_random(model))
        except AssertionError:
            if plain is None:
                raise
            # Its run() cannot return such a type as int4, but its kernels still have the last word.
            assert_close(results, runtime.call(plain, feeds))
            return "equal to onnxruntime's kernels, which differ from the suite"
        return "equal to the suite, where onnxruntime has no answer"
    return "ran, where onnxruntime has no answer"


def run(cases, device):
    """Return how often each outcome came up, and a line for each failure."""
    outcomes, failures = Counter(), []
    for case in cases:
        try:
            outcomes[check(case, device)] += 1
        except Exception as error:
            cause = " ".join(str(error).split())[:300]
            failures.append(f"{case.name}: {type(error).__name__}: {cause}")
    return outcomes, failures


if __name__ == "__main__":
    suites = {each.__name__: each for each in (shipped, networks, constant, restamped)}
    parser = argparse.ArgumentParser()
    parser.add_argument("suites", nargs="+", choices=suites)
    parser.add_argument("--only", default="", help="the cases with this in their names")
    args = parser.parse_args()
    onnxruntime.set_default_logger_severity(4)
    failed = False
    with open_device("sim", progress=False) as device:
        for name in args.suites:
            outcomes, failures = run((x for x in suites[name]() if args.only in x.name), device)
            print(
                *failures, f"{name}: {dict(outcomes)}; {len(failures)} failed", sep="\n", flush=True
            )
            failed |= bool(failures)
    sys.exit(failed)
