import ast
import inspect
import re
from pathlib import Path

import pytest

import ioukit as ik

PACKAGE = Path(ik.__file__).parent
LAYERS = [
    "_formulas",
    "_backends",
    "_ops",
    "_data",
    "_evaluation",
    "analysis",
    "_report",
    "compat",
    "nn",
    "_cli",
]
BACK_ENDS = {"cpu", "cuda", "eager"}
LOSS = (
    "pred, target, *, measure='iou', fmt='xyxy', form='linear', focal_gamma=0.0, weight=None, "
    "reduction='none', normalizer=None, check=None"
)
SIGNATURES = {
    "iou_paired": "a, b, *, fmt='xyxy', measure='iou', check=None",
    "iou_matrix": "a, b, *, fmt='xyxy', measure='iou', check=None",
    "is_hit": "pred, target, iou_threshold=0.5, *, fmt='xyxy', measure='iou', check=None",
    "convert_boxes": "boxes, from_fmt, to_fmt, *, check=None",
    "iou_loss": LOSS,
    "iou_loss_and_grad": LOSS,
    "iou_sparse": "a, b, iou_threshold=0.5, *, fmt='xyxy', measure='iou'",
    "match": "a, b, iou_threshold=0.5, *, method='optimal', fmt='xyxy', measure='iou'",
    "nms": (
        "boxes, scores, iou_threshold=0.5, *, groups=None, score_threshold=None, max_keep=None, "
        "fmt='xyxy', measure='iou'"
    ),
    "soft_nms": (
        "boxes, scores, *, method='gaussian', sigma=0.5, iou_threshold=0.3, groups=None, "
        "score_threshold=0.001, max_keep=None, fmt='xyxy', measure='iou'"
    ),
    "fuse_boxes": (
        "boxes, scores, iou_threshold=0.55, *, groups=None, sources=None, weights=None, "
        "score_threshold=0.0, fmt='xyxy', measure='iou'"
    ),
    "sliding_windows": "image_size, size=640, overlap=0",
    "merge_tiles": (
        "boxes, scores, windows, iou_threshold=0.5, *, groups=None, fmt='xyxy', measure='iou'"
    ),
    "evaluate": (
        "ground_truth, detections, *, protocol=None, image_ids=None, classes=None, **reading"
    ),
    "set_num_threads": "count",
}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("ioukit."):
            yield from (f"{node.module}.{name.name}".split(".")[1:] for name in node.names)


def test_imports_point_one_way():
    for path in PACKAGE.glob("*/**/*.py"):
        layer, part, *_ = path.relative_to(PACKAGE).with_suffix("").parts
        for other_layer, other_part, *_ in imports(path):
            assert LAYERS.index(other_layer) <= LAYERS.index(layer), path
            if layer == other_layer == "_backends" and other_part in BACK_ENDS:
                assert other_part == part, path


@pytest.mark.parametrize("name", SIGNATURES)
def test_public_signatures(name):
    signature = str(inspect.signature(getattr(ik, name)))
    assert re.sub(r": '[^']*'| -> .*", "", signature).replace(" = ", "=") == f"({SIGNATURES[name]})"
