"""The real pycocotools, which masks and keypoints are left to."""

from __future__ import annotations

import functools
import importlib
import types
from typing import Any

_NEEDED = "ioukit evaluates boxes only. For masks and keypoints, pip install pycocotools"


@functools.cache
def _modules() -> dict[str, Any]:
    """Remembered, as `install` hides them."""
    try:
        return {
            name: importlib.import_module(f"pycocotools.{name}")
            for name in ("coco", "cocoeval", "mask")
        }
    except ImportError:
        return {}


def module(name: str) -> Any:
    if not _modules():
        raise ImportError(_NEEDED)
    return _modules()[name]


def mask_module() -> Any:
    """Without the original, one that can be imported, and whose functions say what is missing."""
    if _modules():
        return module("mask")
    stand_in = types.ModuleType("pycocotools.mask")
    names = ("iou", "merge", "frPyObjects", "encode", "decode", "area", "toBbox")
    vars(stand_in).update(dict.fromkeys(names, lambda *args, **kwargs: module("mask")))
    return stand_in
