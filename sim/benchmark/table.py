"""The workloads. Where a network leaves a size free, a common one stands in.

The peers are copy engines: iDMA 0.6.5 (pulp-platform/iDMA, two-dimensional, 16 transfers in
flight), and axi_dma and axi_cdma (alexforencich/verilog-axi at 516bd5da). Their cycles were
measured under Verilator 5.052 on a memory with this simulator's default timing, from the first
descriptor to the last write response, with their descriptors free of cost and in the best order.
"""

from __future__ import annotations

import random
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from .workload import Concat, Crop, Logical, SequenceExpand, Slice, Split, Workload

PEERS = ("iDMA", "axi_dma", "axi_cdma")


def _peers(*cycles: int | None) -> dict[str, int | None]:
    return dict(zip(PEERS, cycles))


def _channels(name: str, counts: Sequence[int], height: int, width: int, **more: Any) -> Concat:
    """Join feature maps that are stored as NHWC along their channels."""
    shapes = [(1, count, height, width) for count in counts]
    return Concat(name, shapes, 1, channels_last=True, **more)


def _window(name: str, channels: int, size: int, offset: int, kept: int, **more: Any) -> Crop:
    """Cut a square out of a square feature map that is stored as NHWC."""
    window = (0, 0, offset, offset), (1, channels, kept, kept)
    return Crop(name, [(1, channels, size, size)], *window, channels_last=True, **more)


def _focus(name: str, size: int, row: int, column: int, **more: Any) -> Slice:
    return Slice(name, [(1, 3, size, size)], (0, 0, row, column), (1, 1, 2, 2), **more)


_NHWC: dict[str, Any] = {"channels_last": True}
_ALIGNED: dict[str, Any] = {"channels_last": True, "aligned": True}
_SSD_BOXES = (5776, 2166, 600, 150, 36, 4)
_dice = random.Random(0)
_UP_TO_FOUR = [int(5 * _dice.random()) for _ in range(2000)]
_RAGGED = [1 + count for count in _UP_TO_FOUR]
_TINY_AND_LONG = ([1] * 200 + [1100]) * 4

# fmt: off
OPERATORS: list[Workload] = [
    _channels("concat_1_1_1", [1, 1, 1], 64, 64, peers=_peers(47_645, 220_186, 224_279)),
    _channels("concat_3_1", [3, 1], 64, 64, peers=_peers(32_526, 146_462, 149_530)),
    _channels("concat_3_3_3_3", [3] * 4, 64, 64, peers=_peers(66_478, 292_899, 303_183)),
    _channels("concat_5_7", [5, 7], 32, 64, peers=_peers(17_760, 75_296, 77_363)),
    _channels("concat_2_2_81", [2, 2, 81], 32, 32, peers=_peers(29_492, 65_070, 89_571)),
    _channels("concat_58_58", [58, 58], 28, 28, peers=_peers(23_573, 38_849, None),
              network="ShuffleNetV2"),
    _channels("concat_64_128_32_32", [64, 128, 32, 32], 28, 28,
              peers=_peers(50_228, 80_011, 92_941), network="GoogLeNet"),
    _channels("concat_256_512", [256, 512], 26, 26, peers=_peers(129_844, 137_960, 201_485),
              network="YOLOv3 416"),
    Concat("copy_256k", [(131_072,)], 0, peers=_peers(32_820, 34_872, 50_215)),
    Concat("concat_int8_16_24", [(52, 52, 16), (52, 52, 24)], 2, dtype="int8"),
    Concat("concat_nchw_5_11", [(1, 5, 27, 29), (1, 11, 27, 29)], 1),
    _channels("rgb_mask", [3, 1], 512, 512, network="inpainting"),
    _channels("rgb_depth", [3, 1], 228, 304, network="Sparse-to-Dense"),
    _channels("yolov3_route_38", [256, 512], 38, 38, network="YOLOv3 608"),
    _channels("yolov3_route_76", [128, 256], 76, 76, network="YOLOv3 608"),
    _channels("yolov5_focus", [3] * 4, 320, 320, network="YOLOv5s 640"),
    _channels("yolov5_spp", [256] * 4, 20, 20, network="YOLOv5s 640"),
    Concat("yolov5_detect", [(1, 3 * side * side, 85) for side in (80, 40, 20)], 1,
           network="YOLOv5s 640"),
    Concat("ssd_boxes", [(1, 4 * boxes) for boxes in _SSD_BOXES], 1, network="SSD300"),
    Concat("ssd_scores", [(1, boxes, 21) for boxes in _SSD_BOXES], 1, network="SSD300"),
    _channels("inception_block", [64, 64, 96, 32], 35, 35, network="Inception v3"),
    _channels("densenet_first", [64, 32], 56, 56, network="DenseNet-121"),
    _channels("densenet_last", [992, 32], 7, 7, network="DenseNet-121"),
    _channels("unet_concat", [64, 64], 392, 392, network="U-Net"),
    Concat("attention_concat", [(1920, 512)] * 2, 1, network="seq2seq"),

    Crop("crop_2_of_4_channels", [(1, 4, 64, 64)], (0, 1, 0, 0), (1, 2, 64, 64), **_NHWC,
         peers=_peers(15_901, 73_754, 75_799)),
    Crop("crop_3_of_4_channels", [(1, 4, 64, 64)], (0, 1, 0, 0), (1, 3, 64, 64), **_NHWC,
         peers=_peers(15_905, 73_755, 75_811)),
    Crop("crop_rgb_window", [(1, 3, 64, 64)], (0, 0, 5, 7), (1, 3, 48, 48), **_NHWC,
         peers=_peers(1_828, 1_893, 3_408)),
    Crop("crop_camera", [(480, 640, 3)], (31, 97, 0), (416, 416, 3), dtype="uint8"),
    Crop("shufflenet_upper_half", [(1, 116, 28, 28)], (0, 58, 0, 0), (1, 58, 28, 28), **_NHWC,
         network="ShuffleNetV2"),
    _window("fcn_pool4", 21, 44, 5, 34, network="FCN-8s"),
    _window("fcn_score", 21, 568, 31, 500, network="FCN-8s"),
    _window("unet_crop_deep", 512, 64, 4, 56, network="U-Net"),
    _window("unet_crop", 64, 568, 88, 392, network="U-Net"),

    Logical("and_fp16", [(257, 255)] * 2, "logical_and"),
    Logical("not_fp16", [(257, 255)], "logical_not"),
    Logical("xor_bool", [(513, 511)] * 2, "logical_xor", dtype="bool"),
    Logical("not_bool", [(301, 333)], "logical_not", dtype="bool"),
    Logical("image_masks", [(1, 1, 512, 512)] * 2, "logical_and", network="inpainting"),
    Logical("padding_and_causal", [(32, 1, 128), (1, 128, 128)], "logical_and", dtype="bool",
            network="Transformer"),
    Logical("beams_finished", [(64, 4)] * 2, "logical_or", dtype="bool", network="beam search"),
    Logical("loop_condition", [(1,)], "logical_not", dtype="bool", network="seq2seq"),

    SequenceExpand("expand_narrow_rows", [(2000, 3)], _UP_TO_FOUR),
    SequenceExpand("attention_states", [(64, 512)], [30] * 64, network="seq2seq"),
    SequenceExpand("beam_encoder", [(30, 1024)], [4], rows=[30], network="beam search"),
    SequenceExpand("beam_states", [(4, 512)], [2, 0, 1, 1], network="beam search"),
]
"""The four operators on dense tensors."""

FRAGMENTS: list[Workload] = [
    Split("split_shufflenet", [(1, 116, 28, 28)], [58, 58], 1, **_NHWC, network="ShuffleNetV2"),
    Split("split_csp", [(1, 64, 104, 104)], [32, 32], 1, **_NHWC, network="YOLOv4-tiny"),
    Split("split_qkv", [(1, 197, 576)], [192] * 3, 2, network="DeiT-Ti"),
    Split("split_boxes_scores", [(1, 144, 2100)], [64, 80], 1, network="YOLOv8 320"),
    _focus("slice_focus_even", 640, 0, 0, **_NHWC, network="YOLOv5s 640"),
    _focus("slice_focus_odd", 640, 1, 1, **_NHWC, network="YOLOv5s 640"),
    _focus("slice_focus_nchw", 320, 1, 1, network="YOLOv5s 320"),
    _channels("aligned_concat_3_1", [3, 1], 227, 227, aligned=True),
    _channels("aligned_concat_58_58", [58, 58], 28, 28, aligned=True, network="ShuffleNetV2"),
    _window("aligned_crop", 21, 44, 5, 34, aligned=True, network="FCN-8s"),
    Split("aligned_split", [(1, 116, 28, 28)], [58, 58], 1, **_ALIGNED, network="ShuffleNetV2"),
    _focus("aligned_slice", 300, 1, 1, **_ALIGNED),
    Logical("compare_threshold", [(8732, 21)], "greater_than", 0.25, network="SSD300"),
    Logical("compare_tensors", [(257, 255)] * 2, "less_equal"),
]
"""Split, strided slice, aligned tensors and comparisons."""

SLOW: list[Workload] = [
    _channels("slow_concat_5x1", [1] * 5, 32, 32),
    _channels("slow_concat_8x3", [3] * 8, 32, 32),
    Concat("slow_concat_bytes_3_1", [(4096, 3), (4096, 1)], 1, dtype="uint8"),
    Crop("slow_crop_bytes_3_of_4", [(4096, 4)], (0, 0), (4096, 3), dtype="uint8"),
    Crop("slow_crop_5_of_10", [(4096, 10)], (0, 3), (4096, 5)),
    Split("slow_split_3_1", [(1, 4, 64, 64)], [3, 1], 1, **_NHWC),
    Logical("slow_broadcast_row_3", [(4096, 3), (3,)], "logical_and", dtype="bool"),
    Logical("slow_broadcast_row_16", [(1024, 16), (16,)], "logical_and"),
    Logical("slow_broadcast_column", [(4096, 3), (4096, 1)], "logical_and", dtype="bool"),
    SequenceExpand("slow_expand_bytes_5", [(2000, 5)], _UP_TO_FOUR, dtype="int8"),
    SequenceExpand("slow_expand_mixed", [(sum(_TINY_AND_LONG), 4)], [2] * len(_TINY_AND_LONG),
                   rows=_TINY_AND_LONG),
    SequenceExpand("slow_expand_ragged", [(sum(_RAGGED), 1)], [n % 2 for n in _UP_TO_FOUR[::-1]],
                   rows=_RAGGED),
]
"""The kinds of shape on which the engine may fall short of the bound. They have no limit."""
# fmt: on

WORKLOADS = {workload.name: workload for workload in OPERATORS + FRAGMENTS + SLOW}

DEMO = [
    WORKLOADS[name]
    for name in ("yolov5_spp", "rgb_depth", "unet_crop_deep", "image_masks", "attention_states")
]

SMALL_DEMO = [
    _channels("rgb_mask", [3, 1], 24, 24),
    _window("rgb_window", 3, 32, 2, 28),
    replace(WORKLOADS["image_masks"], shapes=[(1, 1, 32, 32)] * 2, network=None),
    SequenceExpand("states", [(16, 32)], [4] * 16),
]
