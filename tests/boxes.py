"""Boxes for tests, and the measures written out naively as an outside reference."""

import math

import numpy as np
from hypothesis import strategies as st

SCALE_FREE = ["iou", "giou", "diou", "ciou", "eiou", "siou", "probiou", "iof", "ios"]
MEASURES = [*SCALE_FREE, "nwd"]
LOWEST = dict.fromkeys(MEASURES, 0) | {
    "giou": -1,
    "diou": -1,
    "ciou": -1.5,
    "eiou": -2.25,
    "siou": -2,
}
FORMATS = ["xyxy", "xywh", "cxcywh", "ltrb"]


def random_boxes(count, seed=0, extent=30, sides=(1, 30)):
    rng = np.random.default_rng(seed)
    corner = rng.uniform(-extent / 2, extent / 2, (count, 2))
    return np.hstack([corner, corner + rng.uniform(*sides, (count, 2))])


def in_format(boxes, fmt):
    low, high = boxes[..., :2], boxes[..., 2:]
    parts = {
        "xyxy": (low, high),
        "xywh": (low, high - low),
        "cxcywh": ((low + high) / 2, high - low),
        "ltrb": (-low, high),
    }
    return np.concatenate(parts[fmt], axis=-1)


def grid_boxes(least_side=0):
    """Small whole numbers, so that shared edges, ties and empty boxes are common."""
    start, side = st.integers(-8, 8), st.integers(least_side, 8)
    return st.builds(lambda x, y, w, h: [x, y, x + w, y + h], start, start, side, side)


def naive(measure, a, b, alpha=None):
    """One pair of xyxy boxes that have area. `alpha` fixes CIoU's weight."""
    w, h, tw, th = a[2] - a[0], a[3] - a[1], b[2] - b[0], b[3] - b[1]
    iw, ih = (max(0, min(a[k + 2], b[k + 2]) - max(a[k], b[k])) for k in (0, 1))
    cw, ch = (max(a[k + 2], b[k + 2]) - min(a[k], b[k]) for k in (0, 1))
    dx, dy = ((a[k] + a[k + 2] - b[k] - b[k + 2]) / 2 for k in (0, 1))
    union = w * h + tw * th - iw * ih
    iou = iw * ih / union
    diou = iou - (dx**2 + dy**2) / (cw**2 + ch**2)
    v = 4 / math.pi**2 * (math.atan(w / h) - math.atan(tw / th)) ** 2
    own_alpha = v / (1 - iou + v) if v else 0
    angle = math.sin(2 * math.atan2(abs(dy), abs(dx)))
    distance = sum(1 - math.exp((angle - 2) * (d / c) ** 2) for d, c in ((dx, cw), (dy, ch)))
    shape = sum((1 - math.exp(-abs(p - q) / max(p, q))) ** 4 for p, q in ((w, tw), (h, th)))
    across, down = (w**2 + tw**2) / 24, (h**2 + th**2) / 24
    bhattacharyya = (dx**2 / across + dy**2 / down) / 8 + math.log(
        144 * across * down / (w * h * tw * th)
    ) / 2
    return {
        "siou": iou - (distance + shape) / 2,
        "nwd": math.exp(-math.hypot(dx, dy, (w - tw) / 2, (h - th) / 2) / 12.8),
        "probiou": 1 - math.sqrt(max(0, 1 - math.exp(-bhattacharyya))),
        "iou": iou,
        "giou": iou - 1 + union / (cw * ch),
        "diou": diou,
        "alpha": own_alpha,
        "ciou": diou - (own_alpha if alpha is None else alpha) * v,
        "eiou": diou - (w - tw) ** 2 / cw**2 - (h - th) ** 2 / ch**2,
        "iof": iw * ih / (w * h),
        "ios": iw * ih / min(w * h, tw * th),
    }[measure]


def naive_matrix(measure, a, b):
    return np.array([[naive(measure, p, q) for q in b] for p in a]).reshape(len(a), len(b))


def mixed_boxes(count, seed):
    """Whole-number boxes of very mixed sizes, with flat ones, points and repeats among them."""
    rng = np.random.default_rng(seed)
    corner = rng.integers(0, rng.choice([10, 60, 400]), (count, 2))
    size = rng.integers(0, 12, (count, 2)) * rng.choice([1, 1, 1, 1, 1, 30], (count, 1))
    return np.hstack([corner, corner + size]).astype(float)[rng.integers(0, max(count, 1), count)]


def thresholds(measure):
    levels = [LOWEST[measure], -0.9, -0.4, -0.05, 0, 1e-6, 0.1, 0.25, 0.5, 0.9, 1]
    return st.sampled_from([level for level in levels if level >= LOWEST[measure]])
