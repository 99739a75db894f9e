"""Train a small anchor-free detector with each box loss, and compare their AP.

    python examples/train_detector.py
    python examples/train_detector.py --coco train.json --images photos --size 256 --steps 20000

The first trains on generated pictures. The second holds out a fifth of your own, and keeps all of
them in memory at --size x --size.
"""

import argparse
import functools
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageOps
from torch import nn

import ioukit as ik

STRIDE, BATCH = 8, 32
LOSSES = {
    "L2": None,
    "log-IoU": {"form": "log"},
    "IoU": {},
    **{name: {"measure": name.lower()} for name in ("GIoU", "DIoU", "CIoU", "EIoU")},
    "Focal-EIoU": {"measure": "eiou", "focal_gamma": 0.5},
}
METRICS = ["AP", "AP50", "AP75", "APs", "APm", "APl"]


def generated(size, count=5000):
    """Rectangles, ellipses and triangles on noise: pictures, and each one's boxes and labels."""
    rng = np.random.default_rng(0)
    for _ in range(count):
        picture, boxes, labels = (
            Image.fromarray(rng.integers(0, 90, (size, size, 3), np.uint8)),
            [],
            [],
        )
        for _ in range(3):
            sides = np.exp(rng.uniform(np.log(0.17), np.log(0.65), 2)) * size
            x1, y1, x2, y2 = box = (
                np.r_[corner := rng.uniform(0, size - sides), corner + sides].astype(int).tolist()
            )
            if not boxes or ik.iou_paired(boxes, box, measure="ios").max() < 0.15:
                boxes.append(box)
                labels.append(rng.integers(3))
                draw, colour = ImageDraw.Draw(picture), tuple(rng.integers(100, 256, 3).tolist())
                points = (
                    [x1, y2 - 1, x2 - 1, y2 - 1, (x1 + x2) // 2, y1]
                    if labels[-1] == 2
                    else [x1, y1, x2 - 1, y2 - 1]
                )
                (draw.rectangle, draw.ellipse, draw.polygon)[labels[-1]](points, colour)
        yield picture, np.array(boxes), np.array(labels)


def from_coco(size, path, folder):
    truth = ik.read_ground_truth(path)
    boxes, labels = (
        ik.convert_boxes(truth.boxes, truth.fmt, "xyxy"),
        np.unique(truth.labels, return_inverse=True)[1],
    )
    ids, images = (
        truth.image_ids,
        list(zip(truth.image.catalog.ids, truth.image.catalog.names, strict=True)),
    )
    for index in np.random.default_rng(0).permutation(len(images)):
        key, name = images[index]
        picture, own = (
            ImageOps.exif_transpose(Image.open(f"{folder}/{name}")).convert("RGB"),
            (ids == key) & ~truth.crowd,
        )
        yield picture.resize((size, size)), boxes[own] * size / (picture.size * 2), labels[own]


def cell_centres(size):
    along = (np.arange(size // STRIDE) + 0.5) * STRIDE
    return np.stack(np.meshgrid(along, along), -1).reshape(-1, 2)


def cell_targets(centres, boxes, labels):
    """Each cell's class, or -1, and distances: those of the smallest object centred near it."""
    classes, distances = np.full(len(centres), -1), np.zeros((len(centres), 4), np.float32)
    for k in np.argsort(-(boxes[:, 2:] - boxes[:, :2]).prod(1)):
        ltrb = np.hstack([centres - boxes[k, :2], boxes[k, 2:] - centres]) / STRIDE
        near = (ltrb > 0).all(1) & (abs(ltrb[:, :2] - ltrb[:, 2:]) <= 2).all(1)
        classes[near], distances[near] = labels[k], ltrb[near]
    return classes, distances


@functools.cache
def load(size, coco, images):
    pictures, boxes, labels = zip(
        *(from_coco(size, coco, images) if coco else generated(size)), strict=True
    )
    targets = map(functools.partial(cell_targets, cell_centres(size)), boxes, labels)
    tensors = [
        torch.from_numpy(np.stack(column))
        for column in (list(map(np.asarray, pictures)), *zip(*targets, strict=True))
    ]
    return *tensors, [{"boxes": b, "labels": c} for b, c in zip(boxes, labels, strict=True)]


class Detector(nn.Module):
    def __init__(self, classes):
        super().__init__()
        layers, width = [], 3
        for out, stride, dilation in [
            (16, 2, 1),
            (32, 2, 1),
            (48, 2, 1),
            (48, 1, 1),
            (48, 1, 2),
            (48, 1, 1),
        ]:
            layers += [
                nn.Conv2d(width, out, 3, stride, dilation, dilation, bias=False),
                nn.BatchNorm2d(out),
                nn.ReLU(),
            ]
            width = out
        self.body = nn.Sequential(*layers)
        self.scores, self.boxes = (
            nn.Linear(width, classes),
            nn.Sequential(nn.Linear(width, 4), nn.ReLU()),
        )
        nn.init.constant_(self.scores.bias, -3)
        nn.init.constant_(self.boxes[0].bias, 1.5)

    def forward(self, pictures):
        features = self.body(pictures.permute(0, 3, 1, 2) / 255).flatten(2).transpose(1, 2)
        return self.scores(features), self.boxes(features)


def box_loss(name, pred, target):
    if LOSSES[name] is None:
        return (pred - target).square().sum() / max(len(pred), 1)
    return 2 * ik.iou_loss(pred, target, fmt="ltrb", reduction="mean", **LOSSES[name])


@torch.no_grad()
def score(model, pictures, truth, size, device):
    small, large = (size / 4) ** 2, (size * 3 / 8) ** 2
    evaluator = ik.Evaluator(
        ik.Protocol(size_ranges={"s": (0, small), "m": (small, large), "l": (large, None)})
    )
    centres = torch.tensor(cell_centres(size), dtype=torch.float32, device=device)
    for start in range(0, len(pictures), BATCH):
        detections = []
        for logits, ltrb in zip(
            *model.eval()(pictures[start : start + BATCH].to(device)), strict=True
        ):
            scores, labels = logits.sigmoid().max(1)
            boxes = torch.cat([centres - STRIDE * ltrb[:, :2], centres + STRIDE * ltrb[:, 2:]], 1)
            keep = ik.nms(boxes, scores, 0.5, groups=labels, score_threshold=0.05, max_keep=100)
            detections.append(
                {"boxes": boxes[keep], "scores": scores[keep], "labels": labels[keep]}
            )
        evaluator.update(truth[start : start + BATCH], detections)
    metrics = evaluator.compute().metrics
    return [metrics[name] for name in METRICS]


def train(options, name, seed):
    if options.jobs > 1:
        torch.set_num_threads(1)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    pictures, classes, distances, truth = load(options.size, options.coco, options.images)
    held_out, count = len(pictures) // 5, int(classes.max()) + 1
    torch.manual_seed(seed)
    model = Detector(count).to(device)
    optimizer = torch.optim.Adam(model.parameters(), 6e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, options.steps)
    for rows in torch.randint(held_out, len(pictures), (options.steps, BATCH)):
        logits, ltrb = model(pictures[rows].to(device))
        wanted, target = classes[rows].to(device), distances[rows].to(device)
        one_hot, positive = (
            nn.functional.one_hot(wanted + 1, count + 1)[..., 1:].float(),
            wanted >= 0,
        )
        loss = nn.functional.binary_cross_entropy_with_logits(
            logits, one_hot, reduction="sum"
        ) / positive.sum().clamp(min=1)
        optimizer.zero_grad()
        (loss + box_loss(name, ltrb[positive], target[positive])).backward()
        optimizer.step()
        schedule.step()
    metrics = score(model, pictures[:held_out], truth[:held_out], options.size, device)
    print(f"{name}, seed {seed}: AP {metrics[0]:.3f}", file=sys.stderr, flush=True)
    return metrics


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--losses", nargs="+", choices=LOSSES, default=list(LOSSES))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=600)
    parser.add_argument(
        "--size", type=int, default=64, help=f"the pictures' side, a multiple of {STRIDE}"
    )
    parser.add_argument("--coco", help="your own ground truth")
    parser.add_argument("--images", default=".", help="the folder of its pictures")
    parser.add_argument("--jobs", type=int, default=2, help="trainings at a time")
    options = parser.parse_args()
    runs = [(name, seed) for name in options.losses for seed in range(options.seeds)]
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
        metrics = np.array(
            list(pool.map(functools.partial(train, options), *zip(*runs, strict=True)))
        )
    print(f"| Loss | {' | '.join(METRICS)} |\n|{' --- |' * (len(METRICS) + 1)}")
    for name, seeds in zip(options.losses, np.split(metrics, len(options.losses)), strict=True):
        cells = (
            f"{values.mean():.3f} ({values.min():.3f} to {values.max():.3f})" for values in seeds.T
        )
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
