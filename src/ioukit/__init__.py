"""Score predicted boxes against ground truth with the IoU family."""

from ioukit import analysis
from ioukit._backends.threads import get_num_threads, set_num_threads
from ioukit._data.problems import DataError, Finding
from ioukit._data.reading import read_detections, read_ground_truth
from ioukit._data.tables import Detections, GroundTruth
from ioukit._evaluation.evaluate import evaluate
from ioukit._evaluation.protocols import Protocol
from ioukit._evaluation.result import Curve, Result
from ioukit._evaluation.streaming import Evaluator
from ioukit._ops.loss import iou_loss, iou_loss_and_grad
from ioukit._ops.matching import Matching, Pairs, iou_sparse, match
from ioukit._ops.options import Measure
from ioukit._ops.overlap import convert_boxes, iou_matrix, iou_paired, is_hit
from ioukit._ops.suppression import Merged, fuse_boxes, nms, soft_nms
from ioukit._ops.tiles import merge_tiles
from ioukit._ops.windows import sliding_windows
from ioukit._report.page import write_report

__version__ = "0.1.0"

__all__ = [
    "Curve",
    "DataError",
    "Detections",
    "Evaluator",
    "Finding",
    "GroundTruth",
    "Matching",
    "Measure",
    "Merged",
    "Pairs",
    "Protocol",
    "Result",
    "analysis",
    "convert_boxes",
    "evaluate",
    "fuse_boxes",
    "get_num_threads",
    "iou_loss",
    "iou_loss_and_grad",
    "iou_matrix",
    "iou_paired",
    "iou_sparse",
    "is_hit",
    "match",
    "merge_tiles",
    "nms",
    "read_detections",
    "read_ground_truth",
    "set_num_threads",
    "sliding_windows",
    "soft_nms",
    "write_report",
]
