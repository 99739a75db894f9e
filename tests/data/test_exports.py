"""What particular tools write, and a plain reading would get wrong."""

import json

import pytest
from writers import save

import ioukit as ik

HEADER = "image,label,xmin,ymin,xmax,ymax"


def twins(path, used):
    boxes = [{"image_id": 1, "category_id": key, "bbox": [0, 0, 9, 9]} for key in used]
    categories = [{"id": key, "name": "car"} for key in (0, 1)]
    return save(path, json.dumps({"annotations": boxes, "categories": categories}))


@pytest.mark.parametrize(("label", "names"), [("car", None), (0, ["car"])])
def test_a_name_means_the_twin_that_has_objects(tmp_path, label, names):
    found = ik.Detections([[0, 0, 9, 9]], [label], [1], scores=[1], class_names=names)
    assert ik.evaluate(twins(tmp_path / "a.json", [1]), found).metrics["AR100"] == 1


def test_twins_that_both_have_objects_are_named(tmp_path):
    found = ik.Detections([[0, 0, 9, 9]], ["car"], [1], scores=[1])
    with pytest.raises(ik.DataError, match="several classes named 'car'"):
        ik.evaluate(twins(tmp_path / "a.json", [0, 1]), found)


def test_a_column_of_angles_is_never_dropped_unasked(tmp_path):
    path = save(tmp_path / "a.csv", "image,label,cx,cy,w,h,Angle_Degrees\na,car,50,60,40,10,30")
    with pytest.raises(ik.DataError, match="--gt-fmt cxcywh_deg_cw"):
        ik.read_ground_truth(path)
    assert ik.read_ground_truth(path, fmt="cxcywh_deg_cw").boxes.tolist() == [[50, 60, 40, 10, 30]]
    assert ik.read_ground_truth(path, fmt="cxcywh").boxes.tolist() == [[50, 60, 40, 10]]
    with pytest.raises(ik.DataError, match="cannot be cxcywh_rad_cw"):
        ik.read_ground_truth(save(path, f"{HEADER}\na,car,0,0,9,9"), fmt="cxcywh_rad_cw")


@pytest.mark.parametrize(
    ("headings", "cells", "box"),
    [
        ("x1,y1,x2,y2,x3,y3,x4,y4", "5,0,9,5,5,9,0,5", [5, 0, 9, 5, 5, 9, 0, 5]),
        ("x0,y0,x1,y1,x2,y2,x3,y3", "5,0,9,5,5,9,0,5", [5, 0, 9, 5, 5, 9, 0, 5]),
        ("xmin,ymin,x1,y1,x2,y2,x3,y3,x4,y4", "0,0,5,0,9,5,5,9,0,5", [5, 0, 9, 5, 5, 9, 0, 5]),
        ("x0,y0,x1,y1,width,height", "5,6,8,9,3,3", [5, 6, 8, 9]),
        ("x1,y1,x2,y2,angle", "5,6,8,9,front", [5, 6, 8, 9]),
    ],
)
def test_numbered_corners(tmp_path, headings, cells, box):
    path = save(tmp_path / "a.csv", f"image,label,{headings}\na,car,{cells}")
    assert ik.read_ground_truth(path).boxes.tolist() == [box]


def test_cvat_s_rotation_in_a_voc_file(tmp_path):
    box = "<bndbox><xmin>0</xmin><ymin>10</ymin><xmax>30</xmax><ymax>20</ymax></bndbox>"
    turn = (
        "<attributes><attribute><name>rotation</name><value>45.0</value></attribute></attributes>"
    )
    objects = "".join(f"<object><name>a</name>{box}{more}</object>" for more in ("", turn))
    truth = ik.read_ground_truth(save(tmp_path / "a.xml", f"<annotation>{objects}</annotation>"))
    assert truth.fmt == "cxcywh_deg_cw"
    assert truth.boxes.tolist() == [[15, 15, 30, 10, 0], [15, 15, 30, 10, 45]]


def test_outlines_of_four_points(tmp_path):
    path = save(tmp_path / "a.txt", "0 0.5 0.25 0.75 0.5 0.5 0.75 0.25 0.5")
    assert ik.read_ground_truth(path).fmt == "quad"
    assert ik.read_ground_truth(path, file_format="yolo").boxes.tolist() == [[0.5] * 4]


def test_a_track_id_is_no_score(tmp_path):
    path = save(tmp_path / "a.txt", "0 0.5 0.5 0.2 0.2 1\n0 0.3 0.3 0.2 0.2 2")
    with pytest.raises(ik.DataError, match="track ids"):
        ik.read_detections(path)
    found = ik.read_detections(save(path, "0 0.5 0.5 0.25 0.25 0.9 7"), file_format="yolo")
    assert (found.boxes.tolist(), found.scores.tolist()) == ([[0.5, 0.5, 0.25, 0.25]], [0.9])


def test_a_hash_starts_a_comment_or_a_name(tmp_path):
    rows = '#checked\n# b.jpg,bolt,0,0,9,9\n"#1.jpg",bolt,0,0,9,9'
    path = save(tmp_path / "a.csv", f"{HEADER}\n{rows}")
    assert ik.read_ground_truth(path).image_ids.tolist() == ["#1.jpg"]
    with pytest.raises(ik.DataError, match=r"line 2: .* may be a name or start a comment"):
        ik.read_ground_truth(save(path, f"{HEADER}\n#1.jpg,bolt,0,0,9,9"))


def test_cvat_s_rotation_in_a_coco_file(tmp_path):
    box = {"image_id": 1, "category_id": 1, "bbox": [0, 10, 30, 10]}
    boxes = [box | {"attributes": given} for given in ({"rotation": 90.0}, ["rotation"], {})]
    truth = ik.read_ground_truth(save(tmp_path / "a.json", json.dumps({"annotations": boxes})))
    assert truth.boxes.tolist() == [[15, 15, 30, 10, turn] for turn in (90, 0, 0)]
    found = ik.Detections([[10, 0, 20, 30]], [1], [1], scores=[1])
    assert ik.evaluate(truth, found).metrics["AR100"] == pytest.approx(1 / 3)


def test_visdrone_s_pixels_are_no_keypoints(tmp_path):
    for name in "ab":
        save(tmp_path / f"{name}.txt", "254,153,75,66,1,3,0,0")
    for path in (tmp_path, tmp_path / "a.txt"):
        with pytest.raises(ik.DataError, match="must be a class and 4 numbers"):
            ik.read_ground_truth(path)


def test_label_studio_s_percent_are_no_pixels(tmp_path):
    path = save(tmp_path / "a.csv", "image,label,x,y,width,height,original_width\na,b,5,6,7,8,640")
    with pytest.raises(ik.DataError, match="percent"):
        ik.read_ground_truth(path)
    assert ik.read_ground_truth(path, normalized=False).boxes.tolist() == [[5, 6, 7, 8]]


def test_an_unpacked_data_set_keeps_its_names(tmp_path):
    save(tmp_path / "export" / "obj.names", "car")
    save(tmp_path / "export" / "obj_train_data" / "a.txt", "0 0.5 0.5 0.2 0.2")
    assert ik.read_ground_truth(tmp_path).label.catalog.names == ["car"]
    save(tmp_path / "export" / "obj_validation_data" / "b.txt", "0 0.5 0.5 0.2 0.2")
    with pytest.raises(ik.DataError, match="several splits"):
        ik.read_ground_truth(tmp_path)


def test_mot_frames_and_sequences(tmp_path):
    paths = [save(tmp_path / name / "gt" / "gt.txt", "1,1,0,0,9,9,1,1,1") for name in "ab"]
    found = ik.Detections([[0, 0, 9, 9]] * 2, ["person"] * 2, [0, 1], scores=[1, 1])
    with pytest.raises(ik.DataError, match="counts frames from 0"):
        ik.evaluate(paths[0], found)
    with pytest.raises(ik.DataError, match="mot is read from one"):
        ik.read_ground_truth(tmp_path)
