"""One small data set, written in every format. Each writer gives the path and reading options."""

import json

SIZE = (256, 128)
CLASSES = ["cat", "café au lait", "猫"]
IMAGES = ["a 1", "bé", "c"]
OBJECTS = [
    (0, 0, (16, 8, 48, 40)),
    (0, 1, (100, 20, 200, 120)),
    (1, 2, (0, 0, 64, 32.5)),
    (2, 0, (128, 64, 250, 100)),
]
FOUND = [
    (0, 0, (18, 8, 48, 40), 0.875),
    (0, 1, (100, 40, 200, 120), 0.5),
    (1, 2, (0, 0, 60, 32.5), 0.75),
    (2, 0, (8, 8, 20, 20), 0.9375),
    (2, 0, (128, 64, 240, 100), 0.25),
]


def sized(box):
    return [box[0], box[1], box[2] - box[0], box[3] - box[1]]


def centred(box):
    x, y, w, h = sized(box)
    return [(x + w / 2) / SIZE[0], (y + h / 2) / SIZE[1], w / SIZE[0], h / SIZE[1]]


def save(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def lines(rows, separator=" "):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def each_image(folder, suffix, records, content):
    for index, name in enumerate(IMAGES):
        save(
            folder / f"{name}.{suffix}",
            content([record[1:] for record in records if record[0] == index]),
        )
    return folder


def coco(folder, records=OBJECTS):
    annotations = [
        {
            "image_id": image,
            "category_id": label + 1,
            "bbox": sized(box),
            **({"score": score[0]} if score else {}),
        }
        for image, label, box, *score in records
    ]
    images = [
        {"id": k, "file_name": f"{name}.jpg", "width": SIZE[0], "height": SIZE[1]}
        for k, name in enumerate(IMAGES)
    ]
    content = {
        "images": images,
        "annotations": annotations,
        "categories": [{"id": k + 1, "name": name} for k, name in enumerate(CLASSES)],
    }
    return save(folder / "set.json", json.dumps(content, indent=1, ensure_ascii=False)), {}


def voc(folder):
    def content(objects):
        edges = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
        entries = [
            f"<object><name>{CLASSES[label]}</name>\n<bndbox>{edges.format(*box)}</bndbox></object>"
            for label, box in objects
        ]
        return (
            "<annotation>\n<size><width>{}</width><height>{}</height></size>\n{}</annotation>"
        ).format(*SIZE, "".join(entries))

    return each_image(folder, "xml", OBJECTS, content), {}


def cvat(folder):
    text = "<annotations>\n"
    for index, name in enumerate(IMAGES):
        boxes = [
            '<box label="{}" xtl="{}" ytl="{}" xbr="{}" ybr="{}"/>\n'.format(CLASSES[label], *box)
            for image, label, box in OBJECTS
            if image == index
        ]
        text += '<image name="pictures/{}.JPG" width="{}" height="{}">\n'.format(name, *SIZE)
        text += "".join(boxes) + "</image>\n"
    return save(folder / "annotations.xml", text + "</annotations>"), {}


def labelme(folder):
    def content(objects):
        shapes = [
            {"label": CLASSES[label], "points": [box[2:], box[:2]], "shape_type": "rectangle"}
            for label, box in objects
        ]
        return json.dumps(
            {"shapes": shapes, "imageWidth": SIZE[0], "imageHeight": SIZE[1]}, indent=1
        )

    return each_image(folder, "json", OBJECTS, content), {}


def yolo(folder, records=OBJECTS):
    each_image(
        folder,
        "txt",
        records,
        lambda rows: lines([label, *centred(box), *score] for label, box, *score in rows),
    )
    return folder, {"names": CLASSES}


def text(folder, records=OBJECTS):
    each_image(
        folder,
        "txt",
        records,
        lambda rows: lines([CLASSES[label], *score, *box] for label, box, *score in rows),
    )
    return folder, {"fmt": "xyxy"}


def comp4(folder, records):
    for index, name in enumerate(CLASSES):
        save(
            folder / f"comp4_det_test_{name}.txt",
            lines(
                [IMAGES[image], score, *box]
                for image, label, box, score in records
                if label == index
            ),
        )
    return folder, {}


def table(records):
    header = ["File Name", "Class", "X", "Y", "Width", "Height", "Score"][: 3 + len(records[0])]
    return [
        header,
        *(
            [f"{IMAGES[image]}.jpg", CLASSES[label], *sized(box), *score]
            for image, label, box, *score in records
        ),
    ]


def csv(folder, records=OBJECTS):
    return save(folder / "boxes.csv", lines(table(records), ",")), {}


def openimages(folder):
    rows = [
        [IMAGES[image], CLASSES[label], *(box[k] / SIZE[k % 2] for k in (0, 2, 1, 3)), 0]
        for image, label, box in OBJECTS
    ]
    return save(
        folder / "boxes.csv",
        lines([["ImageID", "LabelName", "XMin", "XMax", "YMin", "YMax", "IsGroupOf"], *rows], ","),
    ), {}


def parquet(folder, records=OBJECTS):
    import pyarrow.parquet

    header, *rows = table(records)
    folder.mkdir(parents=True, exist_ok=True)
    pyarrow.parquet.write_table(
        pyarrow.table(dict(zip(header, map(list, zip(*rows, strict=True)), strict=True))),
        folder / "boxes.parquet",
    )
    return folder / "boxes.parquet", {}


def json_lines(folder, records):
    rows = [
        {
            "image_id": IMAGES[image],
            "category_id": CLASSES[label],
            "bbox": sized(box),
            "score": score,
        }
        for image, label, box, score in records
    ]
    return save(folder / "found.jsonl", lines([json.dumps(row)] for row in rows)), {}


TRUTH_WRITERS = [coco, voc, cvat, labelme, yolo, text, csv, openimages, parquet]
DETECTION_WRITERS = [coco, json_lines, yolo, text, comp4, csv, parquet]
