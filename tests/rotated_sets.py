"""Hard pairs of rotated boxes, and two outside references for them."""

from fractions import Fraction

import numpy as np
import shapely

FMT = "cxcywh_deg_cw"


def turned_boxes(count, seed=0, extent=20):
    rng = np.random.default_rng(seed)
    return np.c_[
        rng.uniform(0, extent, (count, 2)),
        rng.uniform(2, 20, (count, 2)),
        rng.uniform(-200, 200, count),
    ]


def corners(boxes):
    """Shape (N, 4, 2), by complex arithmetic."""
    offsets = (boxes[:, 2:3] * [-1, 1, 1, -1] + 1j * boxes[:, 3:4] * [-1, -1, 1, 1]) / 2
    points = boxes[:, :1] + 1j * boxes[:, 1:2] + offsets * np.exp(1j * np.radians(boxes[:, 4:]))
    return np.stack([points.real, points.imag], -1)


def hard_pairs(count, seed=0):
    """Mostly equal, nearly equal, edge-sharing or contained; often very thin or far away."""
    rng, a = np.random.default_rng(seed), turned_boxes(count, seed)
    a[:, 4] = np.where(rng.random(count) < 0.3, 45 * rng.integers(-4, 5, count), a[:, 4])
    a[:, 3] *= np.where(rng.random(count) < 0.25, 10 ** rng.uniform(-4, -1, count), 1)
    along = np.c_[np.cos(np.radians(a[:, 4])), np.sin(np.radians(a[:, 4]))] * a[:, 2:3]
    kinds = [
        a,
        np.c_[a[:, :2], a[:, 3], a[:, 2], a[:, 4] + 90],
        a + np.array([0, 0, 0, 0, 180]),
        a * (1 + rng.normal(size=a.shape) * 10 ** rng.uniform(-16, -2, (count, 1))),
        np.c_[a[:, :2] + along * rng.choice([0.25, 0.5, 1], (count, 1)), a[:, 2:]],
        np.c_[a[:, :2] + along / 4, a[:, 2] / 2, a[:, 3] * rng.choice([0.5, 1], count), a[:, 4]],
        turned_boxes(count, seed + 1),
    ]
    b = np.choose(rng.integers(len(kinds), size=(count, 1)), kinds)
    far = np.c_[rng.choice([0, 0, 1e3, 1e6], (count, 2)), np.zeros((count, 3))]
    return a + far, b + far


def near_origin(a, b):
    """Both as corners, moved so that a reference does not lose digits to their distance."""
    if a.shape[1] == 8:
        return [(boxes - np.tile(b[:, :2], 4)).reshape(-1, 4, 2) for boxes in (a, b)]
    return [corners(boxes - np.c_[b[:, :2], np.zeros((len(b), 3))]) for boxes in (a, b)]


def by_shapely(measure, first, second):
    p, q = shapely.polygons(first), shapely.polygons(second)
    common = shapely.area(shapely.intersection(p, q))
    union = shapely.area(p) + shapely.area(q) - common
    points = np.concatenate([first, second], axis=1)
    if measure == "giou":
        return (
            common / union
            - 1
            + union / shapely.area(shapely.convex_hull(shapely.multipoints(points)))
        )
    if measure == "diou":
        return common / union - shapely.distance(*shapely.centroid([p, q])) ** 2 / (
            np.ptp(points, axis=1) ** 2
        ).sum(1)
    return (
        common
        / {"iou": union, "iof": shapely.area(p), "ios": np.minimum(*shapely.area([p, q]))}[measure]
    )


def exact_iou(first, second):
    """Two convex clockwise polygons, clipped in rational arithmetic."""
    a, b = (
        [(Fraction(x), Fraction(y)) for x, y in polygon.tolist()] for polygon in (first, second)
    )

    def sides(polygon):
        return zip(polygon, polygon[1:] + polygon[:1], strict=True)

    def area(polygon):
        return sum(p[0] * q[1] - p[1] * q[0] for p, q in sides(polygon))

    common = a
    for u, v in sides(b):
        clipped = []
        for p, q in sides(common):
            dp, dq = ((v[0] - u[0]) * (r[1] - u[1]) - (v[1] - u[1]) * (r[0] - u[0]) for r in (p, q))
            clipped += [p] * (dp >= 0)
            if dp * dq < 0:
                clipped.append(tuple(p[k] + dp / (dp - dq) * (q[k] - p[k]) for k in (0, 1)))
        common = clipped
    return float(area(common) / (area(a) + area(b) - area(common)))
