"""`pycocotools.cocoeval`.

`evaluate` runs the engine once and builds no dicts. A subclass that overrides one of the steps,
and code that calls the steps itself, get pycocotools' loop over images and classes.
"""

from __future__ import annotations

import copy
import datetime
import functools
import itertools
from collections import defaultdict
from typing import Any

import numpy as np

from ioukit._data.catalog import Catalog, as_keys, positions
from ioukit._data.joining import Axis, Joined
from ioukit._evaluation import matching
from ioukit._evaluation.candidates import Candidates, pair_values
from ioukit._evaluation.engine import Engine, least_values
from ioukit._evaluation.protocols import MOST_SIZE_RANGES, MOST_THRESHOLDS, Protocol
from ioukit.compat.pycocotools import entries, original, tables

Array = Any
_STEPS = ("_prepare", "computeIoU", "evaluateImg")
_VIEWS = ("evalImgs", "ious", "_gts", "_dts")


def __getattr__(name: str) -> Any:
    if name != "maskUtils":
        raise AttributeError(name)
    return original.mask_module()


class Params:
    def __init__(self, iouType: str = "segm") -> None:
        if iouType not in ("bbox", "segm", "keypoints"):
            raise ValueError(f"iouType must be bbox, segm or keypoints, not {iouType!r}")
        if iouType == "keypoints":
            vars(self).update(vars(original.module("cocoeval").Params(iouType)))
        else:
            self.setDetParams()
        self.iouType, self.useSegm = iouType, None

    def setDetParams(self) -> None:
        rules = Protocol("coco")
        self.imgIds: Any = []
        self.catIds: Any = []
        self.iouThrs, self.recThrs = np.array(rules.iou_thresholds), np.array(rules.recall_points)
        self.maxDets, self.useCats = list(rules.max_detections), 1
        self.areaRng = [[0, 1e10], *([low, min(high, 1e10)] for _, low, high in rules.size_ranges)]
        self.areaRngLbl = ["all", "small", "medium", "large"]


def _protocol(params: Any) -> Protocol:
    if len(params.iouThrs) > MOST_THRESHOLDS or len(params.areaRng) > MOST_SIZE_RANGES:
        raise ValueError(f"give at most {MOST_THRESHOLDS} iouThrs and {MOST_SIZE_RANGES} areaRng")
    return Protocol("coco").replaced(
        iou_thresholds=tuple(map(float, params.iouThrs)),
        recall_points=tuple(map(float, params.recThrs)),
        max_detections=tuple(map(int, params.maxDets)),
        size_ranges=tuple(("", float(low), float(high)) for low, high in params.areaRng),
        class_agnostic=not params.useCats,
    )


def _axis(ids: Any, *own: Catalog) -> Axis:
    keys = as_keys(ids, "params")
    return Axis(
        Catalog(keys), positions(own[0].ids, keys), positions(own[1].ids, keys), is_subset=True
    )


def _snapshot(params: Any) -> Any:
    snapshot = copy.copy(params)
    vars(snapshot).update({key: copy.copy(value) for key, value in vars(params).items()})
    return snapshot


def _scope(params: Any) -> tuple[Any, ...]:
    return _protocol(params), list(params.imgIds), list(params.catIds) if params.useCats else [-1]


class COCOeval:
    """Evaluates results against ground truth, with pycocotools' attributes and methods."""

    _run: tuple[Engine, tuple[Array, Array]] | None = None

    def __init__(self, cocoGt: Any = None, cocoDt: Any = None, iouType: str = "segm") -> None:
        self.cocoGt, self.cocoDt = cocoGt, cocoDt
        self.params: Any = Params(iouType or "segm")
        self._paramsEval: Any = {}
        self.stats: Any = []
        self.ious: dict[Any, Any] = {}
        self._clear()
        if cocoGt is not None:
            self.params.imgIds, self.params.catIds = (
                sorted(cocoGt.getImgIds()),
                sorted(cocoGt.getCatIds()),
            )

    def _clear(self) -> None:
        self.evalImgs: Any = defaultdict(list)
        self.eval: dict[str, Any] = {}
        self._gts: Any = defaultdict(list)
        self._dts: Any = defaultdict(list)

    def __getattr__(self, name: str) -> Any:
        """Builds a view of the engine's run when it is first asked for."""
        if name not in _VIEWS or self._run is None:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        if name == "evalImgs":
            self.evalImgs = entries.entries_of(*self._run, self._inputs[2])
        else:
            stepwise = COCOeval(None, None, "bbox")
            vars(stepwise).update(
                cocoGt=self._inputs[0], cocoDt=self._inputs[1], params=self._inputs[2]
            )
            stepwise._prepare()
            setattr(self, name, stepwise._all_ious() if name == "ious" else getattr(stepwise, name))
        return vars(self)[name]

    def _original(self, name: str) -> Any:
        return functools.partial(getattr(original.module("cocoeval").COCOeval, name), self)

    def evaluate(self) -> None:
        p = self.params
        if p.useSegm is not None:
            p.iouType = "segm" if p.useSegm == 1 else "bbox"
        p.imgIds, p.maxDets = np.unique(p.imgIds).tolist(), sorted(p.maxDets)
        p.catIds = np.unique(p.catIds).tolist() if p.useCats else p.catIds
        own_steps = all(
            getattr(getattr(self, step), "__func__", None) is _OWN[step] for step in _STEPS
        )
        if p.iouType == "bbox" and own_steps:
            self._run_engine()
        else:
            self._prepare()
            self.ious = self._all_ious()
            classes = p.catIds if p.useCats else [-1]
            self.evalImgs = [
                self.evaluateImg(i, c, a, p.maxDets[-1])
                for c in classes
                for a in p.areaRng
                for i in p.imgIds
            ]
        self._paramsEval = _snapshot(p)

    def _run_engine(self) -> None:
        p, self._inputs = self.params, (self.cocoGt, self.cocoDt, _snapshot(self.params))
        (truth, true_ids), (found, found_ids) = (
            tables.numbered(coco, p.imgIds, scored)
            for coco, scored in zip(self._inputs[:2], (False, True), strict=True)
        )
        images = _axis(p.imgIds, truth.image.catalog, found.image.catalog)
        # A class-agnostic `accumulate` leaves [-1] behind, which stands for all.
        labels = self.cocoGt.getCatIds() if not p.useCats and list(p.catIds) == [-1] else p.catIds
        classes = _axis(labels, truth.label.catalog, found.label.catalog)
        self._run, self.eval = (
            (
                Engine(Joined(truth, found, images, classes, ()), _protocol(p)),
                (found_ids, true_ids),
            ),
            {},
        )
        for name in _VIEWS:
            vars(self).pop(name, None)

    def _prepare(self) -> None:
        if self.params.iouType != "bbox":
            return self._original("_prepare")()
        self._clear()
        classes = set(self.params.catIds)
        for coco, grouped in ((self.cocoGt, self._gts), (self.cocoDt, self._dts)):
            for image in self.params.imgIds:
                for record in coco.imgToAnns.get(image, ()):
                    if record["category_id"] in classes or not self.params.useCats:
                        grouped[image, record["category_id"]].append(record)
        for records in self._gts.values():
            for record in records:
                record["ignore"] = record.get("iscrowd", 0)

    def _all_ious(self) -> dict[Any, Any]:
        p = self.params
        compute = self.computeOks if p.iouType == "keypoints" else self.computeIoU
        return {
            (image, label): compute(image, label)
            for image in p.imgIds
            for label in (p.catIds if p.useCats else [-1])
        }

    def _group(self, image: Any, label: Any, cap: int) -> tuple[list[Any], list[Any]]:
        labels = [label] if self.params.useCats else self.params.catIds
        truth, found = (
            [r for key in labels for r in side.get((image, key), ())]
            for side in (self._gts, self._dts)
        )
        return truth, sorted(found, key=lambda record: -record["score"])[:cap]

    def computeOks(self, imgId: Any, catId: Any) -> Any:
        return self._original("computeOks")(imgId, catId)

    def computeIoU(self, imgId: Any, catId: Any) -> Any:
        if self.params.iouType != "bbox":
            return self._original("computeIoU")(imgId, catId)
        truth, found = self._group(imgId, catId, self.params.maxDets[-1])
        if not truth or not found:
            return []
        crowd = np.array([bool(record.get("iscrowd")) for record in truth], np.float64)
        rows, columns = np.indices((len(found), len(truth)), np.int32).reshape(2, -1)
        values = pair_values(
            ("iou", "xywh", "xywh"),
            (tables.boxes_of(found), tables.boxes_of(truth), crowd, 0.0, 0.0),
            rows,
            columns,
        )
        return values.reshape(len(found), len(truth))

    def evaluateImg(self, imgId: Any, catId: Any, aRng: Any, maxDet: int) -> Any:
        truth, found = self._group(imgId, catId, maxDet)
        if not truth and not found:
            return None
        ignored = np.array(
            [bool(r["ignore"]) or not aRng[0] <= r["area"] <= aRng[1] for r in truth], bool
        )
        order = np.argsort(ignored, kind="stable")
        truth, ignored = [truth[k] for k in order], ignored[order]
        crowd, least = (
            np.array([bool(r.get("iscrowd")) for r in truth], bool),
            least_values(self.params.iouThrs, strict=False),
        )
        values = (
            np.asarray(self.ious[imgId, catId], np.float64)[: len(found), order]
            if truth and found
            else np.empty((0, 0))
        )
        rows, columns = (index.astype(np.int32) for index in np.nonzero(values >= least.min()))
        pairs = Candidates(rows, columns, values[rows, columns])
        won = matching.match(pairs, matching.passing(pairs, least, crowd, False), ignored, crowd)
        ids = [record["id"] for record in found], [record["id"] for record in truth]
        outside = np.array([not aRng[0] <= record["area"] <= aRng[1] for record in found], bool)
        matches = entries.match_columns(
            rows, columns, won, len(least), (np.array(ids[0]), np.array(ids[1])), ignored, outside
        )
        scores, flags = [record["score"] for record in found], ignored.astype(np.int64)
        group = entries.Groups([(imgId, catId)], [ids[0]], [scores], [slice(None)], [slice(None)])
        return entries.make_entries(group, aRng, maxDet, ids[1], flags, matches)[0]

    def _curves_from_entries(self, p: Any) -> list[Any]:
        done, listed = self._paramsEval, self.evalImgs
        classes, ranges, wanted = _scope(done)[2], list(map(tuple, done.areaRng)), set(p.imgIds)
        images, curves = [key in wanted for key in done.imgIds], []
        for bounds in map(tuple, p.areaRng):
            starts = [
                (classes.index(key) * len(ranges) + ranges.index(bounds)) * len(done.imgIds)
                if key in classes
                else None
                for key in p.catIds
            ]
            by_class = [
                []
                if at is None
                else list(filter(None, itertools.compress(listed[at : at + len(images)], images)))
                for at in starts
            ]
            curves += entries.curves_of(
                by_class, p.maxDets, len(p.iouThrs), np.array(p.recThrs, np.float64)
            )
        return curves

    def accumulate(self, p: Any = None) -> None:
        p = self.params if p is None else p
        if not self._paramsEval:
            raise RuntimeError("run evaluate() first")
        p.catIds = p.catIds if p.useCats else [-1]
        if self._run and "evalImgs" not in vars(self) and _scope(p) == _scope(self._paramsEval):
            curves = self._run[0].curves(
                [(1 + area, cap) for area in range(len(p.areaRng)) for cap in p.maxDets]
            )
        else:
            curves = self._curves_from_entries(p)
        counts = [len(p.iouThrs), len(p.recThrs), len(p.catIds), len(p.areaRng), len(p.maxDets)]
        self.eval = {
            "params": p,
            "counts": counts,
            "date": f"{datetime.datetime.now():%Y-%m-%d %H:%M:%S}",
        }
        for name in ("precision", "recall", "scores"):
            values = np.moveaxis(np.stack([getattr(view, name) for view in curves]), 0, -1)
            values[np.isnan(values)] = -1
            self.eval[name] = values.reshape(*values.shape[:-1], *counts[3:])

    def _line(self, precision: bool, threshold: float | None, area: str, cap: int) -> float:
        p = self.params
        values = self.eval["precision" if precision else "recall"]
        values = values if threshold is None else values[np.asarray(p.iouThrs) == threshold]
        values = (
            values[..., p.areaRngLbl.index(area), list(p.maxDets).index(cap)]
            if area in p.areaRngLbl
            else values[:0]
        )
        defined = values[values > -1]
        mean = float(defined.mean()) if defined.size else -1.0
        title = "Average Precision  (AP)" if precision else "Average Recall     (AR)"
        span = (
            f"{p.iouThrs[0]:0.2f}:{p.iouThrs[-1]:0.2f}"
            if threshold is None
            else f"{threshold:0.2f}"
        )
        print(f" {title} @[ IoU={span:<9} | area={area:>6} | maxDets={cap:>3} ] = {mean:0.3f}")
        return mean

    def summarize(self) -> None:
        if not self.eval:
            raise RuntimeError("Please run accumulate() first")
        if self.params.iouType == "keypoints":
            return self._original("summarize")()
        caps = [*self.params.maxDets, *self.params.maxDets[-1:] * 2][:3]
        sizes = [(None, area, caps[2]) for area in ("small", "medium", "large")]
        # Without a cap of 100, pycocotools reports an AP of -1.
        lines = [(True, None, "all", 100 if 100 in self.params.maxDets else caps[2])]
        lines += [(True, *line) for line in [(0.5, "all", caps[2]), (0.75, "all", caps[2]), *sizes]]  # type: ignore[misc]
        lines += [(False, *line) for line in [*((None, "all", cap) for cap in caps), *sizes]]
        self.stats = np.array([self._line(*line) for line in lines])

    def __str__(self) -> str:
        self.summarize()
        return ""


_OWN = {step: getattr(COCOeval, step) for step in _STEPS}
