"""The workloads. Where a network leaves a size free, a common one stands in.

The peers are copy engines: iDMA 0.6.5 (pulp-platform/iDMA, two-dimensional, 16 transfers in
flight), and axi_dma and axi_cdma (alexforencich/verilog-axi at 516bd5da). Their cycles were
measured under Verilator 5.052 on a memory with this simulator's default timing, from the first
descriptor to the last write response, with their descriptors free of cost and in the best order.
iDMA 0.7.0 also has a transposer, which was measured in the same way.
"""

from __future__ import annotations

import random
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..driver.selftest.workloads import Workload, lod_of, samples
from ..golden.rules.arguments import Shape
from .outputs import IntoChannels

PEERS = ("iDMA", "axi_dma", "axi_cdma")
PEER_CYCLES = {
    "concat_1_1_1": (47_645, 220_186, 224_279),
    "concat_3_1": (32_526, 146_462, 149_530),
    "concat_3_3_3_3": (66_478, 292_899, 303_183),
    "concat_5_7": (17_760, 75_296, 77_363),
    "concat_2_2_81": (29_492, 65_070, 89_571),
    "concat_58_58": (23_573, 38_849, None),
    "concat_64_128_32_32": (50_228, 80_011, 92_941),
    "concat_256_512": (129_844, 137_960, 201_485),
    "copy_256k": (32_820, 34_872, 50_215),
    "crop_2_of_4_channels": (15_901, 73_754, 75_799),
    "crop_3_of_4_channels": (15_905, 73_755, 75_811),
    "crop_rgb_window": (1_828, 1_893, 3_408),
}
"""By workload, in the order of ``PEERS``; ``None`` where a core hangs."""

TRANSPOSER = "iDMA 0.7.0"
TRANSPOSER_CYCLES = {
    "transpose_ssd_head": 117_550,
    "transpose_tokens": 97_249,
    "transpose_audio": 1_116_031,
    "layout_to_nhwc": 48_645,
}

Shapes = Sequence[Shape]


def _concat(name: str, shapes: Shapes, axis: int, **more: Any) -> Workload:
    return Workload(name, "concat", shapes, {"axis": axis}, **more)


def _crop(name: str, shapes: Shapes, offsets: Shape, shape: Shape, **more: Any) -> Workload:
    return Workload(name, "crop", shapes, {"offsets": offsets, "shape": shape}, **more)


def _split(name: str, shapes: Shapes, sections: Sequence[int], axis: int, **more: Any) -> Workload:
    return Workload(name, "split", shapes, {"num_or_sections": sections, "axis": axis}, **more)


def _mask(name: str, shapes: Shapes, call: str, y: float | None = None, **more: Any) -> Workload:
    return Workload(name, call, shapes, {} if y is None else {"y": y}, **more)


def _expand(
    name: str, shapes: Shapes, repeats: Sequence[int], rows: Sequence[int] = (), **more: Any
) -> Workload:
    """Sequence n has ``rows[n]`` rows; without ``rows`` there is no LoD, and it has one."""
    lod = lod_of(rows) if rows else None
    return Workload(name, "sequence_expand", shapes, {"y_lod": lod_of(repeats)}, lod=lod, **more)


def _move(name: str, network: str | None, call: str, shape: Shape, **more: Any) -> Workload:
    """``dtype`` and ``channels_last`` describe the input, and the rest of ``more`` are arguments.

    Arguments with those two names are given as ``to_dtype`` and ``to_channels_last``.
    """
    form = {key: more.pop(key) for key in ("dtype", "channels_last") if key in more}
    arguments = {key.removeprefix("to_"): value for key, value in more.items()}
    return Workload(name, call, [shape], arguments, network=network, **form)


def _channels(name: str, counts: Sequence[int], height: int, width: int, **more: Any) -> Workload:
    """Join feature maps that are stored as NHWC along their channels."""
    shapes = [(1, count, height, width) for count in counts]
    return _concat(name, shapes, 1, channels_last=True, **more)


def _window(name: str, channels: int, size: int, offset: int, kept: int, **more: Any) -> Workload:
    """Cut a square out of a square feature map that is stored as NHWC."""
    window = (0, 0, offset, offset), (1, channels, kept, kept)
    return _crop(name, [(1, channels, size, size)], *window, channels_last=True, **more)


def _focus(name: str, size: int, row: int, column: int, **more: Any) -> Workload:
    """Take every other pixel of every other row, as YOLOv5's Focus layer does."""
    arguments = {"axes": (2, 3), "starts": (row, column), "ends": (size, size), "steps": (2, 2)}
    return Workload(name, "slice", [(1, 3, size, size)], arguments, **more)


_NHWC: dict[str, Any] = {"channels_last": True}
_ALIGNED: dict[str, Any] = {"channels_last": True, "aligned": True}
_SSD_BOXES = (5776, 2166, 600, 150, 36, 4)
_rng = random.Random(0)
_UP_TO_FOUR = [int(5 * _rng.random()) for _ in range(2000)]
_RAGGED = [1 + count for count in _UP_TO_FOUR]
_TINY_AND_LONG = ([1] * 200 + [1100]) * 4
_SHUFFLED = sorted(range(256), key=lambda _: _rng.random())
_GAMMA = np.array([255 * (level / 255) ** (1 / 2.2) for level in range(256)]).astype(np.uint8)
_MIRRORED_JOINTS = [0, *(joint + side for joint in range(1, 17, 2) for side in (1, 0))]
"""COCO's 17 keypoints, with left and right swapped: 0, 2, 1, 4, 3 and so on."""

# fmt: off
OPERATORS: list[Workload] = [
    _channels("concat_1_1_1", [1, 1, 1], 64, 64),
    _channels("concat_3_1", [3, 1], 64, 64),
    _channels("concat_3_3_3_3", [3] * 4, 64, 64),
    _channels("concat_5_7", [5, 7], 32, 64),
    _channels("concat_2_2_81", [2, 2, 81], 32, 32),
    _channels("concat_58_58", [58, 58], 28, 28, network="ShuffleNetV2"),
    _channels("concat_64_128_32_32", [64, 128, 32, 32], 28, 28, network="GoogLeNet"),
    _channels("concat_256_512", [256, 512], 26, 26, network="YOLOv3 416"),
    _concat("copy_256k", [(131_072,)], 0),
    _concat("concat_int8_16_24", [(52, 52, 16), (52, 52, 24)], 2, dtype="int8"),
    _concat("concat_nchw_5_11", [(1, 5, 27, 29), (1, 11, 27, 29)], 1),
    _channels("rgb_mask", [3, 1], 512, 512, network="inpainting"),
    _channels("rgb_depth", [3, 1], 228, 304, network="Sparse-to-Dense"),
    _channels("yolov3_route_38", [256, 512], 38, 38, network="YOLOv3 608"),
    _channels("yolov3_route_76", [128, 256], 76, 76, network="YOLOv3 608"),
    _channels("yolov5_focus", [3] * 4, 320, 320, network="YOLOv5s 640"),
    _channels("yolov5_spp", [256] * 4, 20, 20, network="YOLOv5s 640"),
    _concat("yolov5_detect", [(1, 3 * side * side, 85) for side in (80, 40, 20)], 1,
            network="YOLOv5s 640"),
    _concat("ssd_boxes", [(1, 4 * boxes) for boxes in _SSD_BOXES], 1, network="SSD300"),
    _concat("ssd_scores", [(1, boxes, 21) for boxes in _SSD_BOXES], 1, network="SSD300"),
    _channels("inception_block", [64, 64, 96, 32], 35, 35, network="Inception v3"),
    _channels("densenet_first", [64, 32], 56, 56, network="DenseNet-121"),
    _channels("densenet_last", [992, 32], 7, 7, network="DenseNet-121"),
    _channels("unet_concat", [64, 64], 392, 392, network="U-Net"),
    _concat("attention_concat", [(1920, 512)] * 2, 1, network="seq2seq"),

    _crop("crop_2_of_4_channels", [(1, 4, 64, 64)], (0, 1, 0, 0), (1, 2, 64, 64), **_NHWC),
    _crop("crop_3_of_4_channels", [(1, 4, 64, 64)], (0, 1, 0, 0), (1, 3, 64, 64), **_NHWC),
    _crop("crop_rgb_window", [(1, 3, 64, 64)], (0, 0, 5, 7), (1, 3, 48, 48), **_NHWC),
    _crop("crop_camera", [(480, 640, 3)], (31, 97, 0), (416, 416, 3), dtype="uint8"),
    _crop("shufflenet_upper_half", [(1, 116, 28, 28)], (0, 58, 0, 0), (1, 58, 28, 28), **_NHWC,
          network="ShuffleNetV2"),
    _window("fcn_pool4", 21, 44, 5, 34, network="FCN-8s"),
    _window("fcn_score", 21, 568, 31, 500, network="FCN-8s"),
    _window("unet_crop_deep", 512, 64, 4, 56, network="U-Net"),
    _window("unet_crop", 64, 568, 88, 392, network="U-Net"),

    _mask("and_fp16", [(257, 255)] * 2, "logical_and"),
    _mask("not_fp16", [(257, 255)], "logical_not"),
    _mask("xor_bool", [(513, 511)] * 2, "logical_xor", dtype="bool"),
    _mask("not_bool", [(301, 333)], "logical_not", dtype="bool"),
    _mask("image_masks", [(1, 1, 512, 512)] * 2, "logical_and", network="inpainting"),
    _mask("padding_and_causal", [(32, 1, 128), (1, 128, 128)], "logical_and", dtype="bool",
          network="Transformer"),
    _mask("beams_finished", [(64, 4)] * 2, "logical_or", dtype="bool", network="beam search"),
    _mask("loop_condition", [(1,)], "logical_not", dtype="bool", network="seq2seq"),

    _expand("expand_narrow_rows", [(2000, 3)], _UP_TO_FOUR),
    _expand("attention_states", [(64, 512)], [30] * 64, network="seq2seq"),
    _expand("beam_encoder", [(30, 1024)], [4], rows=[30], network="beam search"),
    _expand("beam_states", [(4, 512)], [2, 0, 1, 1], network="beam search"),
]
"""The four operators on dense tensors."""

FRAGMENTS: list[Workload] = [
    _split("split_shufflenet", [(1, 116, 28, 28)], [58, 58], 1, **_NHWC, network="ShuffleNetV2"),
    _split("split_csp", [(1, 64, 104, 104)], [32, 32], 1, **_NHWC, network="YOLOv4-tiny"),
    _split("split_qkv", [(1, 197, 576)], [192] * 3, 2, network="DeiT-Ti"),
    _split("split_boxes_scores", [(1, 144, 2100)], [64, 80], 1, network="YOLOv8 320"),
    _focus("slice_focus_even", 640, 0, 0, **_NHWC, network="YOLOv5s 640"),
    _focus("slice_focus_odd", 640, 1, 1, **_NHWC, network="YOLOv5s 640"),
    _focus("slice_focus_nchw", 320, 1, 1, network="YOLOv5s 320"),
    _channels("aligned_concat_3_1", [3, 1], 227, 227, aligned=True),
    _channels("aligned_concat_58_58", [58, 58], 28, 28, aligned=True, network="ShuffleNetV2"),
    _window("aligned_crop", 21, 44, 5, 34, aligned=True, network="FCN-8s"),
    _split("aligned_split", [(1, 116, 28, 28)], [58, 58], 1, **_ALIGNED, network="ShuffleNetV2"),
    _focus("aligned_slice", 300, 1, 1, **_ALIGNED),
    _mask("compare_threshold", [(8732, 21)], "greater_than", 0.25, network="SSD300"),
    _mask("compare_tensors", [(257, 255)] * 2, "less_equal"),
]
"""Split, strided slice, aligned tensors and comparisons."""

UNEVEN: list[Workload] = [
    _expand("expand_mixed", [(sum(_TINY_AND_LONG), 4)], [2] * len(_TINY_AND_LONG),
            rows=_TINY_AND_LONG),
    _expand("expand_ragged", [(sum(_RAGGED), 4)], [n % 2 for n in _UP_TO_FOUR[::-1]], rows=_RAGGED),
]
"""Sequences of very different lengths. Their rows are whole words only at 64 bits."""

MOVES: list[Workload] = [
    _move("transpose_camera", None, "transpose", (240, 320, 3), axes=(2, 0, 1), dtype="uint8"),
    _move("transpose_ssd_head", "SSD300", "transpose", (1, 84, 38, 38), axes=(0, 2, 3, 1)),
    _move("transpose_tokens", "MLP-Mixer S/16", "transpose", (196, 512)),
    _move("transpose_patches", "ViT-B/16", "transpose", (3, 14, 16, 14, 16), axes=(1, 3, 0, 2, 4)),
    _move("transpose_windows", "Swin-T", "transpose", (8, 7, 8, 7, 96), axes=(0, 2, 1, 3, 4)),
    _move("transpose_audio", "Whisper tiny", "transpose", (384, 1500), dtype="float32"),
    _move("layout_to_nhwc", "ResNet-18", "copy", (1, 128, 28, 28), to_channels_last=True,
          dtype="int8"),
    _move("shuffle_stage3", "ShuffleNetV2", "channel_shuffle", (1, 232, 14, 14), groups=2, **_NHWC),
    _move("subpixel_x3", "ESPCN", "depth_to_space", (1, 9, 112, 112), block=3, mode="CRD"),
    _move("reorg", "YOLOv2 416", "space_to_depth", (1, 64, 26, 26), block=2),
    _move("upsample_planes", "RetinaNet", "upsample", (1, 256, 25, 25), factors=(1, 1, 2, 2)),
    _move("upsample_pixels", "YOLOv3-tiny", "upsample", (1, 128, 13, 13), factors=(1, 1, 2, 2),
          dtype="int8", **_NHWC),
    _move("pad_reflect", "style transfer", "pad", (1, 3, 128, 128), mode="reflect",
          pad_width=((0, 0), (0, 0), (4, 4), (4, 4))),
    _move("pad_same", "MobileNetV2", "pad", (1, 144, 56, 56), dtype="int8", **_NHWC,
          pad_width=((0, 0), (0, 0), (0, 1), (0, 1))),
    _move("pad_letterbox", "YOLOv5s 320", "pad", (180, 320, 3), value=114, dtype="uint8",
          pad_width=((70, 70), (0, 0), (0, 0))),
    _move("flip_bgr", None, "flip", (224, 224, 3), axis=2, dtype="uint8"),
    _move("flip_heatmaps", "HRNet", "flip", (1, 17, 64, 48), axis=3),
    _move("take_joints", "HRNet", "take", (1, 17, 64, 48), indices=_MIRRORED_JOINTS, axis=1),
    _move("tile_keys", "TinyLlama", "tile", (4, 1, 128, 64), reps=(1, 8, 1, 1)),
    _channels("concat_5x1", [1] * 5, 96, 96),
    _channels("concat_8x3", [3] * 8, 96, 96),
    _concat("concat_bytes_3_1", [(16_384, 3), (16_384, 1)], 1, dtype="uint8"),
    _crop("crop_bytes_3_of_4", [(16_384, 4)], (0, 0), (16_384, 3), dtype="uint8"),
    _split("split_3_1", [(1, 4, 96, 96)], [3, 1], 1, **_NHWC),
]
"""Transposes, pads and their kin, and the narrowest concats, crops and splits."""

CONVERSIONS: list[Workload] = [
    _move("to_half", "ResNet-18", "copy", (1, 3, 224, 224), to_dtype="float16", dtype="float32"),
    _move("to_half_nhwc", "ResNet-18", "copy", (1, 3, 224, 224), to_dtype="float16",
          to_channels_last=True, dtype="float32"),
    _move("to_single", "FCN-8s", "copy", (1, 21, 44, 44), to_dtype="float32"),
    _move("quantize_input", "YOLOv3-tiny", "quantize", (416, 416, 3), scale=2**-6,
          rounding="half_up"),
    _move("dequantize_head", "YOLOv3-tiny", "dequantize", (1, 255, 26, 26), scale=0.17,
          zero_point=41, dtype="int8"),
    _move("dequantize_camera", "ResNet-18", "dequantize", (1, 3, 224, 224), dtype="uint8",
          scale=(1 / 58.4, 1 / 57.1, 1 / 57.4), zero_point=(124, 116, 104)),
    _move("to_fixed16", None, "quantize", (96, 96, 3), scale=2**-10, rounding="floor",
          to_dtype="int16", dtype="float32"),
    _move("from_fixed16", None, "dequantize", (96, 96, 3), scale=2**-10, dtype="int16"),
    _move("lookup_gamma", None, "lookup", (240, 320, 3), table=_GAMMA, dtype="uint8"),
    _mask("compare_tokens", [(64, 512)], "not_equal", 0, dtype="int64", network="BERT"),
]
"""Changes of type, tables, and comparisons of other types than float16."""

SLOW: list[Workload] = [
    _crop("slow_crop_5_of_10", [(4096, 10)], (0, 3), (4096, 5)),
    _mask("slow_broadcast_row_3", [(4096, 3), (3,)], "logical_and", dtype="bool"),
    _mask("slow_broadcast_row_16", [(1024, 16), (16,)], "logical_and"),
    _mask("slow_broadcast_column", [(4096, 3), (4096, 1)], "logical_and", dtype="bool"),
    _expand("slow_expand_bytes_5", [(2000, 5)], _UP_TO_FOUR, dtype="int8"),
    _move("slow_take_short_rows", None, "take", (256, 8), indices=_SHUFFLED, axis=0),
    IntoChannels("slow_out_3_of_4", "copy", [(8192, 3)], channels=4),
]
"""The kinds of shape on which the engine falls short of the bound. They have no limit."""
# fmt: on

WORKLOADS = {
    workload.name: workload
    for workload in OPERATORS + FRAGMENTS + UNEVEN + MOVES + CONVERSIONS + SLOW
}

CHARTED_MOVES = (
    *("transpose_camera", "transpose_tokens", "layout_to_nhwc", "shuffle_stage3"),
    *("subpixel_x3", "pad_reflect", "flip_bgr"),
)
"""These also run on an engine without Shuffle, to show what that unit is worth."""

DEMO = [
    WORKLOADS[name]
    for name in (
        *("yolov5_spp", "rgb_depth", "crop_3_of_4_channels", "unet_crop_deep", "image_masks"),
        *("attention_states", "expand_narrow_rows", "transpose_ssd_head", "subpixel_x3"),
        *("pad_reflect", "to_half", "dequantize_head", "to_fixed16", "compare_tokens"),
    )
]
"""Like the small demo, this uses every unit, which a test checks."""

SMALL_DEMO = [workload for unit, workload in samples(24) if unit]
