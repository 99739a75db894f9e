"""pycocotools' `COCO` and `COCOeval`. Boxes run on ioukit; masks and keypoints on the original."""

from __future__ import annotations

import importlib.machinery
import sys
import types

from ioukit.compat.pycocotools import coco, cocoeval, original
from ioukit.compat.pycocotools.coco import COCO
from ioukit.compat.pycocotools.cocoeval import COCOeval, Params

__all__ = ["COCO", "COCOeval", "Params", "install"]


def install() -> None:
    """Make `import pycocotools` give these classes. Call it before the code that imports them."""
    package = types.ModuleType("pycocotools", __doc__)
    package.__path__ = []
    package.__spec__ = importlib.machinery.ModuleSpec("pycocotools", None, is_package=True)
    modules = {"coco": coco, "cocoeval": cocoeval, "mask": original.mask_module()}
    vars(package).update(modules)
    sys.modules.update(
        {"pycocotools": package}
        | {f"pycocotools.{name}": module for name, module in modules.items()}
    )
