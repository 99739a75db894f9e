import json
import re

import numpy as np
import pytest
import writers
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from writers import CLASSES, FOUND, IMAGES, OBJECTS, SIZE, save

import ioukit as ik

CASES = [("gt", writer) for writer in writers.TRUTH_WRITERS] + [
    ("det", writer) for writer in writers.DETECTION_WRITERS
]
EACH_FORMAT = pytest.mark.parametrize(
    ("side", "writer"), CASES, ids=lambda value: getattr(value, "__name__", value)
)


def written(folder, side, writer):
    """Both sides, one in the writer's format and the other as COCO, and the options for them."""
    truth, gt_options = (writer if side == "gt" else writers.coco)(folder / "gt")
    found, det_options = (writer if side == "det" else writers.coco)(folder / "det", FOUND)
    options = {f"{side}_{key}": value for key, value in (gt_options | det_options).items()}
    return [truth, found], options


def reference():
    image, label, boxes = zip(*OBJECTS, strict=True)
    truth = ik.GroundTruth(boxes, label, image)
    image, label, boxes, scores = zip(*FOUND, strict=True)
    return ik.evaluate(truth, ik.Detections(boxes, label, image, scores=scores)).to_dict()[
        "metrics"
    ]


def files_of(path):
    return sorted(path.iterdir()) if path.is_dir() else [path]


def european(text):
    if "," not in text:
        text = re.sub(r" (?=-?\d[\d.]*(\s|$))", ";", text).replace("a;1;", "a 1;")
    return re.sub(r"(?<=\d)\.(?=\d)", ",", text.replace(",", ";"))


ANY_TEXT = [
    str,
    lambda text: "\ufeff" + text,
    lambda text: text.replace("\n", "\r\n"),
    lambda text: "\n" + text.replace("\n", " \n\n"),
]
ROWS_ONLY = [
    european,
    lambda text: "Exported boxes\n" + text,
    lambda text: text.replace("," if "," in text else " ", "\t"),
]


@EACH_FORMAT
def test_every_format_however_it_was_saved(tmp_path, side, writer):
    rows = writer in (writers.yolo, writers.text, writers.comp4, writers.csv, writers.openimages)
    for index, change in enumerate(
        [None] if writer is writers.parquet else ANY_TEXT + ROWS_ONLY * rows
    ):
        paths, options = written(tmp_path / str(index), side, writer)
        own = paths[side == "det"]
        for path in files_of(own) if change else ():
            path.write_bytes(change(path.read_text(encoding="utf-8")).encode())
            if own.is_dir():
                path.rename(path.with_suffix(path.suffix.upper()))
        if own.is_dir():
            (own / ".DS_Store").write_bytes(b"\0\1\xff")
            save(own / "classes.txt", "\n".join(CLASSES))
        assert ik.evaluate(*paths, **options).to_dict()["metrics"] == reference(), index


@EACH_FORMAT
@given(st.data())
def test_a_damaged_file_gives_a_result_or_a_data_error(tmp_path_factory, side, writer, draws):
    paths, options = written(tmp_path_factory.mktemp("damaged"), side, writer)
    path = draws.draw(st.sampled_from(files_of(paths[side == "det"])))
    content = path.read_bytes()
    junk = st.sampled_from(
        [
            b"",
            b"nan",
            b"-",
            b"1e999",
            b'"',
            b"\n",
            b",",
            b" ",
            b"9" * 30,
            b"null",
            b"[]",
            b"\xff",
            b"<",
            b"0",
        ]
    )
    for _ in range(draws.draw(st.integers(1, 3))):
        start = draws.draw(st.integers(0, len(content)))
        content = (
            content[:start]
            + draws.draw(junk)
            + content[start + draws.draw(st.sampled_from([0, 1, 3, 10, 10**6])) :]
        )
    path.write_bytes(content)
    try:
        assert not ik.evaluate(*paths, **options).metrics["AP"] > 1
    except ik.DataError as error:
        assert str(path.parent.parent) in str(error) or "class" in str(error)  # noqa: PT017


@pytest.fixture
def yolo_set(tmp_path):
    """A data set as Ultralytics lays it out, without pictures, and predictions for it."""
    labels, _ = writers.yolo(tmp_path / "set" / "labels" / "val")
    save(tmp_path / "set" / "data.yaml", f"val: images/val\nnames: [{', '.join(CLASSES)}]")
    return labels, writers.yolo(tmp_path / "predicted", FOUND)[0]


def test_yolo_against_yolo_needs_no_images(yolo_set):
    result = ik.evaluate(*yolo_set)
    assert result.metrics["AP"] == reference()["AP"]
    assert np.isnan(result.metrics["APs"])
    assert (list(result.per_class), [finding.code for finding in result.findings]) == (
        CLASSES,
        ["no_image_sizes"],
    )
    for protocol in ("voc12", ik.Protocol(measure="diou")):
        with pytest.raises(ik.DataError, match="--image-sizes"):
            ik.evaluate(*yolo_set, protocol=protocol)


def test_yolo_finds_its_images_and_minds_their_rotation(yolo_set, tmp_path):
    (folder := tmp_path / "set" / "images" / "val").mkdir(parents=True)
    turned = Image.Exif()
    turned[0x0112] = 6
    Image.new("L", SIZE[::-1]).save(folder / f"{IMAGES[0]}.jpg", exif=turned)
    for name in [*IMAGES[1:], "empty"]:
        Image.new("L", SIZE).save(folder / f"{name}.PNG")
    for truth in (yolo_set[0], tmp_path / "set", tmp_path / "set" / "data.yaml"):
        result = ik.evaluate(truth, yolo_set[1])
        assert result.to_dict()["metrics"] == reference()
        assert "4 images" in str(result)
    truth = ik.read_ground_truth(yolo_set[0])
    assert ik.read_detections(yolo_set[1], ground_truth=truth).boxes[0].tolist() == [33, 24, 30, 32]
    (tmp_path / "set" / "labels" / "train").mkdir()
    assert len(ik.read_ground_truth(tmp_path / "set")) == len(OBJECTS)
    with pytest.raises(ik.DataError, match="several splits"):
        ik.read_ground_truth(tmp_path / "set" / "labels")


def test_only_yolo_leaves_out_background_images(yolo_set, tmp_path):
    save(yolo_set[1] / "sky.txt", "0 0.5 0.5 0.25 0.25 0.99")
    result = ik.evaluate(*yolo_set)
    assert result.metrics["AP"] < reference()["AP"]
    assert result.findings[0].code == "background_images"
    truth, _ = writers.voc(tmp_path / "voc")
    with pytest.raises(ik.DataError, match="does not have: 'sky'"):
        ik.evaluate(truth, yolo_set[1], names=CLASSES)
    listed = ik.evaluate(
        truth, yolo_set[1], names=CLASSES, image_ids=[*IMAGES, "sky"], image_sizes=SIZE
    )
    assert listed.metrics["AP"] == result.metrics["AP"]


def test_segmentation_labels_stand_for_their_boxes(tmp_path):
    truth = ik.read_ground_truth(
        save(tmp_path / "a.txt", "0 0.25 0.25 0.75 0.25 0.5 1\n1 0.5 0.5 0.2 0.2")
    )
    assert truth.boxes.tolist() == [[0.5, 0.625, 0.5, 0.75], [0.5, 0.5, 0.2, 0.2]]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("det.txt", "1,-1,10,10,20,20,0.9,-1,-1,-1\n2,-1,50,10,20,20,0.8,-1,-1,-1"),
        ("det.csv", "frame,xmin,ymin,xmax,ymax,score,label\n0,10,10,30,30,.9,person\n"
         "1,50,10,70,30,.8,person"),
        ("det.csv", "image,xmin,ymin,xmax,ymax,score,label\nframe_000000.PNG,10,10,30,30,.9,person"
         "\nframe_000001.PNG,50,10,70,30,.8,person"),
    ],
)  # fmt: skip
def test_a_cvat_video_joins_frames_however_they_are_counted(tmp_path, name, content):
    boxes = "".join(
        f'<box frame="{k}" outside="{int(k == 2)}" xtl="{x}" ytl="10" xbr="{x + 20}" ybr="30"/>'
        for k, x in enumerate([10, 50, 90])
    )
    video = f'<annotations><track id="0" label="person">{boxes}</track></annotations>'
    result = ik.evaluate(save(tmp_path / "video.xml", video), save(tmp_path / name, content))
    assert result.metrics["AP"] == pytest.approx(1)
    assert "background_images" not in {finding.code for finding in result.findings}


def test_a_class_map_is_spelled_as_freely_as_classes_are():
    truth = ik.GroundTruth([[0, 0, 9, 9]], ["vehicle"])
    found = ik.Detections([[0, 0, 9, 9]], ["fire truck"], scores=[1])
    result = ik.evaluate(truth, found, class_map={"Fire_Truck": "Vehicle"})
    assert result.metrics["AP"] == pytest.approx(1)


def test_a_class_map_that_applies_to_nothing_is_reported():
    truth = ik.GroundTruth([[0, 0, 9, 9]] * 2, ["car", "van"])
    found = ik.Detections([[0, 0, 9, 9]], ["van"], scores=[1])
    findings = ik.evaluate(truth, found, class_map={"car": "van"}).findings
    assert "unused_class_map" in {finding.code for finding in findings}


def test_class_maps(yolo_set, tmp_path):
    truth, _ = writers.coco(tmp_path)
    with pytest.raises(ik.DataError, match=r"--det-names.*--class-map"):
        ik.evaluate(truth, yolo_set[1])
    maps = [
        "coco80-to-91",
        {0: "cat", 1: 2, 2: 3},
        save(tmp_path / "map.csv", "0,1\n1;café au lait\n2 3"),
        save(tmp_path / "saved.csv", 'from,to,\n"a, b",cat,\n0,1,\n1 -> 2\n2: 3'),
        save(tmp_path / "map.json", "[1, 2, 3]"),
    ]
    for class_map in maps:
        assert (
            ik.evaluate(truth, yolo_set[1], class_map=class_map).to_dict()["metrics"] == reference()
        )


@pytest.mark.parametrize(
    ("reader", "name", "content", "message"),
    [
        (ik.read_ground_truth, "a.txt", "cat 10 10 50 50", "--gt-fmt xyxy"),
        (ik.read_detections, "a.txt", "0 0.5 0.5 0.4 0.3 0.2", "--score-column 2"),
        (ik.read_detections, "a.txt", "0 0.5 0.5 0.4 0.3", "no scores"),
        (
            ik.read_ground_truth,
            "a.txt",
            "0 0.5 0.5 0.2 0.2\n\n0 0.5 O.5 0.2 0.2",
            "a.txt, line 3: '0 0.5 O.5 0.2 0.2'",
        ),
        (
            ik.read_ground_truth,
            "a.txt",
            "0 0.5 0.5 0.2 0.2\n\n0 0.5 0.5 -0.2 0.2",
            "a.txt, line 3: .* negative",
        ),
        (
            ik.read_ground_truth,
            "a.csv",
            'image,x1,y1,x2,y2\na,1,1,5,5\na,1,1,"1,200",5',
            "line 3: .*decimals or thousands",
        ),
        (ik.read_ground_truth, "a.csv", "a,cat,1,1,5,5", "no header"),
        (
            ik.read_ground_truth,
            "a.xml",
            '<!DOCTYPE a [<!ENTITY e "text">]><annotation>&e;</annotation>',
            "entity",
        ),
        (
            ik.read_ground_truth,
            "a.xml",
            "<annotation><object><name>a</name></object></annotation>",
            "object 1: <bndbox>",
        ),
        (ik.read_detections, "a.xml", "<annotation/>", "swapped"),
        (
            ik.read_ground_truth,
            "a.yaml",
            "val: !!python/object/apply:print [1]",
            "does not name one folder",
        ),
        (ik.read_ground_truth, "a.yaml", "[" * 5000, "too deeply"),
    ],
)
def test_doubt_and_bad_input_are_named(tmp_path, reader, name, content, message):
    with pytest.raises(ik.DataError, match=message):
        reader(save(tmp_path / name, content))


def test_a_file_over_the_limit_is_refused_unread(tmp_path):
    with open(path := save(tmp_path / "a.xml", "<annotation>"), "ab") as file:
        file.truncate(300 << 20)
    with pytest.raises(ik.DataError, match="over the limit"):
        ik.read_ground_truth(path)


def test_flags_that_set_objects_aside(tmp_path):
    truth = save(tmp_path / "gt.txt", "1,1,10,10,20,40,1,1,1\n1,2,100,10,20,40,0,7,1\n")
    found = save(
        tmp_path / "det.txt", "1,-1,100,10,20,40,0.9,-1,-1,-1\n1,-1,10,10,20,40,0.8,-1,-1,-1\n"
    )
    assert ik.evaluate(truth, found).metrics["AP"] == pytest.approx(1)
    group = save(
        tmp_path / "g.csv",
        "ImageID,LabelName,XMin,XMax,YMin,YMax,IsGroupOf\na,cat,0,1,0,1,1\nb,,,,,,\n",
    )
    table = ik.read_ground_truth(group)
    assert (table.crowd.tolist(), table.source.file_format, len(table.image.catalog)) == (
        [True],
        "openimages",
        2,
    )
    hard = ik.read_ground_truth(
        save(tmp_path / "a.txt", "cat 1 1 5 5 difficult\ncat 1 1 6 6"), fmt="xyxy"
    )
    assert (hard.difficult.tolist(), hard.labels.tolist()) == ([True, False], ["cat", "cat"])


def test_shapes_that_are_not_boxes_are_reported(tmp_path):
    shapes = [
        {"label": "a", "points": [[5, 5], [8, 9]], "shape_type": kind}
        for kind in ("circle", "line")
    ]
    truth = ik.read_ground_truth(save(tmp_path / "a.json", json.dumps({"shapes": shapes})))
    assert truth.boxes.tolist() == [[0, 0, 10, 10]]
    assert "1 line left out" in truth.source.findings[0].message


def test_file_names_win_over_numbers_that_look_like_ids(tmp_path):
    images = [{"id": k, "file_name": f"{20 - k:03}.jpg"} for k in range(1, 20)]
    objects = [{"image_id": k, "category_id": 1, "bbox": [20 * k, 0, 9, 9]} for k in range(1, 20)]
    truth = save(tmp_path / "gt.json", json.dumps({"images": images, "annotations": objects}))

    def result(change):
        found = [record | {"score": 1} | change(20 - record["image_id"]) for record in objects]
        return ik.evaluate(truth, save(tmp_path / "dt.json", json.dumps(found)))

    assert result(lambda n: {"image_id": n, "file_name": f"{n:03}.jpg"}).metrics["AP"] == 1
    assert result(lambda n: {"image_id": f"{n:03}"}).metrics["AP"] == 1
    assert "numbers in the file names" in result(lambda n: {"image_id": n}).findings[0].message


def test_no_column_that_tells_boxes_apart_is_passed_over(tmp_path):
    def table(text):
        return ik.read_ground_truth(save(tmp_path / "a.csv", f"x1,y1,x2,y2,{text}"))

    with pytest.raises(ik.DataError, match="'species' holds the classes"):
        table("image,species\n1,1,9,9,a,cat")
    assert table("image,class,name\n1,1,9,9,a,3,cat").labels.tolist() == ["cat"]
    for heading in ("video", "filename"):
        assert (
            len(table(f"{heading},frame\n1,1,9,9,a,1\n1,1,9,9,a,2\n1,1,9,9,b,1").image.catalog) == 3
        )
    twins = table("image,label\n1,1,9,9,a,Car\n1,1,9,9,a,car")
    assert ik.evaluate(twins, ik.Detections([], scores=[])).findings[0].code == "similar_classes"


def test_pose_labels_give_their_boxes(tmp_path):
    flat = save(tmp_path / "set" / "labels" / "a.txt", "0 .8 .8 .1 .1 .78 .78 .82 .82 .8 .8\n" * 5)
    with pytest.raises(ik.DataError, match="keypoints or an outline"):
        ik.read_ground_truth(flat)
    save(tmp_path / "set" / "data.yaml", "kpt_shape: [3, 2]\nnames: [tiger]")
    for path in (flat, save(tmp_path / "b.txt", "0 .8 .8 .1 .1 .78 .78 2 0 0 0")):
        assert ik.read_ground_truth(path).boxes[0].tolist() == [0.8, 0.8, 0.1, 0.1]
