"""Each example checks its own bytes against numpy, and says so."""

import runpy
from pathlib import Path

import pytest

from support.hdl.puppet import needs_compiler

FOLDER = Path(__file__).parents[2] / "examples"
SHAPES = {
    "amaranth_pipeline": ["(2, 4, 6, 4)"],
    "beam_search": ["(4, 80)", "(5, 96)", "(5, 112)", "(3, 128)"],
    "camera_to_dpu": ["(1, 416, 416, 3)", "(1, 255, 13, 13)"],
    "nhwc_host": ["(1, 4, 16, 16)"],
    "score_mask": ["(600, 80)"],
    "shufflenet_unit": ["(1, 116, 14, 14)"],
    "unet_skip": ["(1, 24, 33, 33)"],
    "yolov5_focus": ["(1, 12, 64, 64)"] * 3,
}


def test_every_script_is_listed():
    assert {path.stem for path in FOLDER.glob("*.py")} == SHAPES.keys()


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=() if "amaranth" in name else needs_compiler) for name in SHAPES],
)
def test_example(name, capsys):
    if name == "nhwc_host":
        pytest.importorskip("onnx_ir")
    runpy.run_path(str(FOLDER / f"{name}.py"), run_name="__main__")
    for line, shape in zip(capsys.readouterr().out.splitlines(), SHAPES[name], strict=True):
        assert f"{shape} matches numpy" in line
