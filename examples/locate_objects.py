"""Find the bright squares in a large generated image, and draw the result.

A stand-in for a model scores a grid of boxes in each window. The score threshold and NMS turn
those into a few detections a window, and `merge_tiles` turns those into one an object.

    python examples/locate_objects.py [PICTURE.png]
"""

import sys

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

import ioukit as ik

HEIGHT, WIDTH, SIDES = 1500, 2400, (32, 48, 72)


def make_image(rng):
    image, objects = rng.normal(0, 0.6, (HEIGHT, WIDTH)), []
    while len(objects) < 40:
        side, x, y = rng.choice(SIDES), rng.integers(20, WIDTH - 92), rng.integers(20, HEIGHT - 92)
        if not ik.iou_paired(objects, [x - 30, y - 30, x + side + 30, y + side + 30]).any():
            objects.append([x, y, x + side, y + side])
            image[y : y + side, x : x + side] += 1
    return image, np.array(objects)


def score_boxes(patch):
    """A grid of boxes of each size, scored by how much brighter it is than a rim around it."""
    boxes = ik.sliding_windows(patch.shape, size=SIDES, overlap=0.9)
    summed = np.pad(patch.cumsum(0).cumsum(1), (1, 0))

    def sum_and_area(margin):
        x1, y1, x2, y2 = np.clip(
            boxes + margin * np.array([-1, -1, 1, 1]), 0, patch.shape[::-1] * 2
        ).T
        return summed[y2, x2] - summed[y1, x2] - summed[y2, x1] + summed[y1, x1], (x2 - x1) * (
            y2 - y1
        )

    (inner, area), (outer, outer_area) = sum_and_area(0), sum_and_area(6)
    return boxes, inner / area - (outer - inner) / (outer_area - area)


def detect(image, windows):
    found = []
    for window in windows:
        boxes, scores = score_boxes(image[window[1] : window[3], window[0] : window[2]])
        keep = ik.nms(boxes, scores, iou_threshold=0.1, score_threshold=0.7)
        found.append((boxes[keep], scores[keep], np.tile(window, (len(keep), 1))))
    return ik.merge_tiles(*map(np.concatenate, zip(*found, strict=True)))


def draw(image, windows, boxes, path):
    figure = Figure(figsize=(12, 7.5), layout="constrained")
    axes = figure.subplots()
    axes.imshow(image, cmap="gray", vmin=-0.5, vmax=1.5)
    for rectangles, style in (
        (windows, {"ec": "skyblue", "lw": 0.6}),
        (boxes, {"ec": "orange", "lw": 2}),
    ):
        for x, y, width, height in ik.convert_boxes(rectangles, "xyxy", "xywh"):
            axes.add_patch(Rectangle((x, y), width, height, fill=False, **style))
    axes.set_axis_off()
    figure.savefig(path)


def main(path="located.png"):
    image, objects = make_image(np.random.default_rng(0))
    windows = ik.sliding_windows(image.shape, size=640, overlap=100)
    merged = detect(image, windows)
    matched = ik.match(merged.boxes, objects)
    print(
        f"{len(matched.rows)} of {len(objects)} objects found, {len(matched.unmatched_rows)} false"
    )
    draw(image, windows, merged.boxes, path)


if __name__ == "__main__":
    main(*sys.argv[1:])
