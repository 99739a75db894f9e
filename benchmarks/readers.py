"""Each reader at two sizes, and folders to metrics beside globox and supervision."""

import functools
import json
import time
from pathlib import Path

import globox
import inputs
import numpy as np
import pandas
import supervision.metrics
from harness import HEADER, Case, duration, rows
from PIL import Image

import ioukit as ik

SIZE, NAMES = (640, 480), [f"class{k}" for k in range(80)]


def frames(images):
    """The scene as two tables of corners, with 20 detections an image."""
    for side in inputs.scene(images, detections=20):
        x, y, w, h = side["boxes"].astype(float).round(2).T
        table = pandas.DataFrame(
            {
                "image": side["image_ids"],
                "label": side["labels"] - 1,
                "xmin": x,
                "ymin": y,
                "xmax": (x + w).round(2),
                "ymax": (y + h).round(2),
            }
        )
        table[["xmin", "xmax"]], table[["ymin", "ymax"]] = (
            table[["xmin", "xmax"]].clip(0, SIZE[0]),
            table[["ymin", "ymax"]].clip(0, SIZE[1]),
        )
        yield table.assign(score=side["scores"].astype(float)) if "scores" in side else table


def grouped(table):
    groups = {}
    for image, *row in table.itertuples(index=False):
        groups.setdefault(image, []).append(row)
    return groups


def yolo_line(label, x1, y1, x2, y2, *score):
    box = (x1 + x2) / 2 / SIZE[0], (y1 + y2) / 2 / SIZE[1], (x2 - x1) / SIZE[0], (y2 - y1) / SIZE[1]
    return " ".join([str(label), *(f"{x:.6f}" for x in (*box, *score))])


def voc_file(image, objects):
    edges = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    entry = f"<object><name>{{}}</name><difficult>0</difficult><bndbox>{edges}</bndbox></object>"
    size = "<size><width>{}</width><height>{}</height><depth>3</depth></size>".format(*SIZE)
    entries = "".join(entry.format(NAMES[k], *box) for k, *box in objects)
    return f"<annotation><filename>{image}.jpg</filename>{size}{entries}</annotation>"


def labelme_file(_, objects):
    return json.dumps(
        {
            "shapes": [
                {"label": NAMES[k], "points": [box[:2], box[2:]], "shape_type": "rectangle"}
                for k, *box in objects
            ]
        }
    )


def written(images):
    folder = inputs.FOLDER / f"formats-{images}"
    if (folder / "data.yaml").exists():
        return folder
    truth, found = frames(images)
    objects, detections = grouped(truth), grouped(found)
    for name, suffix, groups, content in [
        ("labels", "txt", objects, lambda _, rows: "\n".join(yolo_line(*row) for row in rows)),
        (
            "predicted",
            "txt",
            detections,
            lambda _, rows: "\n".join(yolo_line(*row) for row in rows),
        ),
        (
            "text",
            "txt",
            detections,
            lambda _, rows: "\n".join(
                "{} {} {} {} {} {}".format(NAMES[k], score, *box) for k, *box, score in rows
            ),
        ),
        ("voc", "xml", objects, voc_file),
        ("labelme", "json", objects, labelme_file),
    ]:
        (folder / name).mkdir(parents=True, exist_ok=True)
        for image, own in groups.items():
            (folder / name / f"{image}.{suffix}").write_text(content(image, own))
    (folder / "comp4").mkdir(exist_ok=True)
    for label, own in found.groupby("label"):
        own[["image", "score", "xmin", "ymin", "xmax", "ymax"]].to_csv(
            folder / "comp4" / f"comp4_det_test_{NAMES[label]}.txt",
            sep=" ",
            header=False,
            index=False,
        )
    box = '<box label="class{}" xtl="{}" ytl="{}" xbr="{}" ybr="{}"/>'
    entries = (
        f'<image name="{image}.jpg">{"".join(box.format(*row) for row in own)}</image>'
        for image, own in objects.items()
    )
    (folder / "cvat.xml").write_text(f"<annotations>{''.join(entries)}</annotations>")
    found.to_csv(folder / "table.csv", index=False)
    found.to_parquet(folder / "table.parquet")
    sized = found.assign(label=-1, xmax=found.xmax - found.xmin, ymax=found.ymax - found.ymin)
    sized.to_csv(folder / "mot.txt", header=False, index=False)
    (folder / "images").mkdir(exist_ok=True)
    Image.new("RGB", SIZE).save(picture := folder / "picture.jpg")
    for image in objects:
        (folder / "images" / f"{image}.jpg").write_bytes(picture.read_bytes())
    (folder / "data.yaml").write_text(f"names: {json.dumps(NAMES)}")
    return folder


def with_globox(folder, truth):
    sets, options = globox.AnnotationSet, {"image_folder": folder / "images"}
    if truth == "labels":
        sides = (
            sets.from_yolo_v5(folder / truth, **options),
            sets.from_yolo_v5(folder / "predicted", **options),
        )
    else:
        sides = (
            sets.from_pascal_voc(folder / truth),
            sets.from_txt(folder / "text", image_extension=".jpg"),
        )
    return globox.COCOEvaluator(ground_truths=sides[0], predictions=sides[1]).ap()


def with_supervision(folder, truth):
    sets = supervision.DetectionDataset
    if truth == "labels":
        data = sets.from_yolo(
            str(folder / "images"), str(folder / truth), str(folder / "data.yaml")
        )
    else:
        data = sets.from_pascal_voc(str(folder / "images"), str(folder / truth))
    number, found = np.array([data.classes.index(name) for name in NAMES]), []
    for path in data.image_paths:  # It has no reader for detections.
        table = np.loadtxt(folder / "predicted" / f"{Path(path).stem}.txt", ndmin=2)
        corners = np.hstack(
            [table[:, 1:3] - table[:, 3:5] / 2, table[:, 1:3] + table[:, 3:5] / 2]
        ) * (SIZE * 2)
        found.append(
            supervision.Detections(
                corners, confidence=table[:, 5], class_id=number[table[:, 0].astype(int)]
            )
        )
    targets = [data.annotations[path] for path in data.image_paths]
    return supervision.metrics.MeanAveragePrecision().update(found, targets).compute().map50_95


def seconds(reader, path):
    times = []
    for _ in range(2):
        start = time.perf_counter()
        reader(path)
        times.append(time.perf_counter() - start)
    return min(times)


def table():
    small, large = written(5000), written(50_000)
    yield "| Reader | 5,000 images | 50,000 images | Growth |\n| --- | --- | --- | --- |"
    for name, reader, paths in [
        (
            "COCO ground truth",
            ik.read_ground_truth,
            [inputs.coco_files(n)[0] for n in (5000, 50_000)],
        ),
        (
            "COCO results, 100 an image",
            ik.read_detections,
            [inputs.coco_files(n)[1] for n in (5000, 50_000)],
        ),
        *(
            (name, ik.read_ground_truth, [small / name, large / name])
            for name in ("labels", "voc", "labelme", "cvat.xml")
        ),
        *(
            (name, ik.read_detections, [small / name, large / name])
            for name in ("predicted", "text", "comp4", "mot.txt", "table.csv", "table.parquet")
        ),
    ]:
        label = {"labels": "YOLO labels and image headers", "predicted": "YOLO predictions"}.get(
            name, name
        )
        few, many = (seconds(reader, path) for path in paths)
        yield f"| {label} | {duration(few)} | {duration(many)} | {many / few:.1f}x |"
    yield f"\n{HEADER}"
    for label, truth, found in (("YOLO", "labels", "predicted"), ("VOC", "voc", "text")):
        peers = {
            "globox": functools.partial(with_globox, small, truth),
            "supervision": functools.partial(with_supervision, small, truth),
        }
        ours = functools.partial(ik.evaluate, small / truth, small / found)
        yield from rows(
            Case(
                f"{label} folders to metrics, 5,000 images",
                ours,
                peers,
                5,
                tolerance=0.03,
                answer=lambda result: result.metrics["AP"],
            )
        )
