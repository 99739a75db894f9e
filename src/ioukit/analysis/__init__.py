"""Why a score is what it is. Each function takes the result of an evaluation."""

from ioukit.analysis._bootstrap import Comparison, Interval, compare, interval
from ioukit.analysis._confusion import Confusion, confusion
from ioukit.analysis._errors import Errors, errors
from ioukit.analysis._thresholds import OperatingPoint, Thresholds, thresholds

__all__ = [
    "Comparison",
    "Confusion",
    "Errors",
    "Interval",
    "OperatingPoint",
    "Thresholds",
    "compare",
    "confusion",
    "errors",
    "interval",
    "thresholds",
]
