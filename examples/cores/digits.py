"""Train a digit classifier, have da4ml write it as Verilog, and run it as a core.

    pip install ".[examples]"
    python examples/cores/digits.py
    streampe build --board pynq_z2 --core build/digits/digits.toml

One doorbell crops the frames, quantises them, classifies them and dequantises the scores.
"""

import json
from pathlib import Path

import numpy as np
from da4ml.codegen import RTLModel
from da4ml.trace import FixedVariableArrayInput, HWConfig, comb_trace, to_pipeline
from da4ml.trace.ops import quantize, relu
from da4ml.types import minimal_kif
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

from streampe.driver import open_device, trace

FOLDER = Path("build/digits")
PIXEL_BITS = 3
PIXEL_STEP = 2.0**-PIXEL_BITS
WEIGHT_STEP = 2.0**-2
HIDDEN_INTEGER_BITS, HIDDEN_FRACTION_BITS = 3, 2
SCORE_STEP = WEIGHT_STEP * 2.0**-HIDDEN_FRACTION_BITS
STAGE_DELAY = 1
"""The delay between two registers, in adders. With 2, the core would miss 125 MHz."""


def train(images, labels):
    """Return the weights and biases of a network with one hidden layer, as multiples of a step."""
    # Adam, the default solver: L-BFGS would end at other weights on each kind of processor.
    model = MLPClassifier([12], alpha=0.1, learning_rate_init=0.01, max_iter=1000, random_state=0)
    model.fit(pixels_of(images), labels)
    layers = zip(model.coefs_, model.intercepts_)
    return [[np.round(each / WEIGHT_STEP) * WEIGHT_STEP for each in layer] for layer in layers]


def pixels_of(images):
    levels = np.minimum(np.round(images.astype(np.float64) / PIXEL_STEP), 2**PIXEL_BITS - 1)
    return PIXEL_STEP * levels.reshape(len(images), -1)


def network(pixels, layers):
    """This computes on numpy's arrays, and on da4ml's it records the logic."""
    (weights1, bias1), (weights2, bias2) = layers
    hidden = relu(pixels @ weights1 + bias1)
    hidden = quantize(hidden, 0, HIDDEN_INTEGER_BITS, HIDDEN_FRACTION_BITS, overflow_mode="SAT")
    return hidden @ weights2 + bias2


def write_core(layers):
    """Write the network's Verilog and its description; return the description's path."""
    hardware = HWConfig(adder_size=1, carry_size=-1, latency_cutoff=STAGE_DELAY)
    inputs = FixedVariableArrayInput(64, hardware)
    scores = network(quantize(inputs, 0, 0, PIXEL_BITS), layers)
    logic = to_pipeline(comb_trace(inputs, scores), latency_cutoff=STAGE_DELAY, verbose=False)
    RTLModel(logic, "digits", FOLDER).write()

    # da4ml makes each port as narrow as its values allow.
    for port, step in (logic.inp_qint, PIXEL_STEP), (logic.out_qint, SCORE_STEP):
        assert min(interval.step for interval in port) == step
    score_bits = np.max([minimal_kif(interval) for interval in logic.out_qint], axis=0).sum()
    sources = sorted(path.relative_to(FOLDER).as_posix() for path in FOLDER.glob("src/**/*.v"))
    description = FOLDER / "digits.toml"
    description.write_text(f"""\
name = "digits"
top = "digits_wrapper"
sources = {json.dumps(sources)}
clock = "clk"
latency = {len(logic.solutions) + 1}  # A register before each stage, and one after the last.

[input]
port = "model_inp"
type = "uint{PIXEL_BITS}"
shape = [8, 8]
per_beat = 64

[output]
port = "model_out"
type = "int{score_bits}"
shape = [10]
per_beat = 10
""")
    return description


def classify(d, frames):
    pixels = d.quantize(frames[:, 2:10, 2:10], PIXEL_STEP, dtype=np.uint8)
    return {"scores": d.dequantize(d.stream(pixels), SCORE_STEP, dtype=np.float32)}


def main():
    digits = load_digits()
    images = np.float16(digits.images / 16)
    known, unseen, labels, answers = train_test_split(images, digits.target, random_state=0)
    layers = train(known, labels)
    frames = np.pad(unseen, [(0, 0), (2, 2), (2, 2)], constant_values=1)

    with open_device("sim", cores=[write_core(layers)]) as device:
        loaded = device.load(trace(classify, {"frames": frames}, engine=device.parameters))
        [scores] = loaded.run(None, {"frames": frames})
        cycles = loaded.stats.cycles

    expected = network(pixels_of(unseen), layers)
    np.testing.assert_array_equal(scores, expected)
    ours, numpys = (np.mean(each.argmax(axis=1) == answers) for each in (scores, expected))
    print(f"{scores.shape} matches numpy; {ours:.1%} right, and numpy has {numpys:.1%}")
    print(f"{cycles:,} cycles with one doorbell, {cycles / len(frames):.1f} for each frame")


if __name__ == "__main__":
    main()
