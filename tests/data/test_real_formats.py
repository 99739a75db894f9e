"""Other people's files, against the results of the tools that they were made for."""

import json

import pytest

import ioukit as ik

MULTI = "voc2012-100-multiformat"


def expected(data, name):
    return json.loads((data / name / "expected.json").read_text())


@pytest.mark.parametrize(("protocol", "key"), [("voc07", "11point"), ("voc12", "allpoint")])
@pytest.mark.parametrize("name", ["voc2007-test", MULTI])
def test_voc(data, unpacked, name, protocol, key):
    sides = ("gt_voc", "det_abs_xyxy") if name == MULTI else ("Annotations", "results")
    result = ik.evaluate(
        *(unpacked(f"{name}/{side}") for side in sides),
        protocol=protocol,
        names=data / MULTI / "voc.names",
    )
    want = expected(data, name)["voc"]
    assert result.metrics["AP"] == pytest.approx(want[f"mAP_{key}"], abs=1e-12)
    assert {label: row["AP"] for label, row in result.per_class.items()} == pytest.approx(
        want[f"per_class_{key}"], abs=1e-12
    )


@pytest.mark.parametrize("threshold", [0.1, 0.3, 0.5, 0.75])
@pytest.mark.parametrize(
    ("suffix", "options"),
    [("", {"fmt": "xywh"}), ("_rel", {"fmt": "cxcywh", "image_sizes": "200x200"})],
)
def test_padillas_worked_example(data, threshold, suffix, options):
    sides = [
        data / "voc-padilla-sample" / f"{side}{suffix}" for side in ("groundtruths", "detections")
    ]
    for protocol, want in zip(
        ("voc12", "voc07"),
        expected(data, "voc-padilla-sample")["voc"][f"iou={threshold}"].values(),
        strict=True,
    ):
        result = ik.evaluate(
            *sides, protocol=ik.Protocol(protocol, iou_threshold=threshold), **options
        )
        assert result.metrics["AP"] == pytest.approx(want, abs=1e-12)


def test_cartuchos_text_files(data, unpacked):
    result = ik.evaluate(
        unpacked("voc-cartucho/ground-truth"),
        unpacked("voc-cartucho/detection-results"),
        protocol="voc12",
    )
    assert result.metrics["AP"] == pytest.approx(
        expected(data, "voc-cartucho")["voc"]["mAP"], abs=1e-12
    )


@pytest.mark.parametrize(
    "found", ["det_abs_xyxy", "det_abs_xywh", "det_rel_cxcywh", "det_coco.json"]
)
@pytest.mark.parametrize(
    "truth",
    [
        "gt_voc",
        "gt_imagenet",
        "gt_coco_v1.json",
        "gt_coco_v2.json",
        "gt_cvat.xml",
        "gt_labelme",
        "gt_openimages.csv",
        "gt_yolo",
    ],
)
def test_every_pairing_gives_one_score(data, unpacked, truth, found):
    images = json.loads((data / MULTI / "gt_coco_v2.json").read_text())["images"]
    sizes = {image["file_name"]: (image["width"], image["height"]) for image in images}
    result = ik.evaluate(
        unpacked(f"{MULTI}/{truth}"),
        unpacked(f"{MULTI}/{found}"),
        names=data / MULTI / "voc.names",
        image_sizes=sizes,
    )
    normalized = truth in ("gt_openimages.csv", "gt_yolo") or "rel" in found
    assert result.metrics["AP"] == pytest.approx(
        expected(data, MULTI)["coco_v2"]["stats"]["AP"], abs=1e-4 if normalized else 1e-15
    )


def test_numbered_detections_need_names(unpacked):
    for truth in ("gt_voc", "gt_yolo", "gt_coco_v1.json"):
        with pytest.raises(ik.DataError, match="--det-names"):
            ik.evaluate(
                unpacked(f"{MULTI}/{truth}"),
                unpacked(f"{MULTI}/det_abs_xyxy"),
                image_sizes="500x500",
            )


def test_yolo_labels_against_coco_results(data, unpacked):
    folder = data / "coco128-yolov5s"
    result = ik.evaluate(
        unpacked("coco128-yolov5s/labels"),
        folder / "detections.json",
        names=folder / "data.yaml",
        image_sizes=folder / "image_sizes.csv",
    )
    assert result.metrics == pytest.approx(
        expected(data, "coco128-yolov5s")["coco"]["stats"], abs=1e-9
    )
    assert "12 objects" in result.findings[0].message


@pytest.mark.parametrize("sequence", ["TUD-Campus", "TUD-Stadtmitte"])
def test_mot(data, sequence):
    metrics = ik.evaluate(
        data / "mot15" / sequence / "gt.txt", data / "mot15" / sequence / "det.txt"
    ).to_dict()["metrics"]
    assert {key: -1 if value is None else value for key, value in metrics.items()} == expected(
        data, "mot15"
    )[sequence]["coco_det_vs_gt"]["stats"]
