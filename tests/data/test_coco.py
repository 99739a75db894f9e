import json

import coco_sets
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ioukit as ik
from ioukit._data.formats import json_list


@pytest.fixture
def score(tmp_path):
    return lambda truth, found: ik.evaluate(*coco_sets.write(tmp_path, truth, found))


@pytest.mark.parametrize(("ids", "codes"), [((0, 1), []), ((1, 1), ["duplicate_annotation_ids"])])
def test_annotation_ids_do_not_matter(score, ids, codes):
    truth, found = coco_sets.g2()
    for annotation, key in zip(truth["annotations"], ids, strict=True):
        annotation["id"] = key
    result = score(truth, found)
    assert (result.metrics["AP"], [finding.code for finding in result.findings]) == (1, codes)


def test_no_results_score_zero(score):
    result = score(coco_sets.g2()[0], [])
    assert (result.metrics["AP"], result.findings[0].code) == (0, "no_detections")


def test_optional_keys_may_be_missing(score):
    truth, found = coco_sets.g2()
    del truth["info"]
    for record in [*truth["annotations"], *found]:
        record["bbox"][2:] = [40, 40]
    for annotation in truth["annotations"]:
        del annotation["area"], annotation["iscrowd"], annotation["id"]
    metrics = score(truth, found).metrics
    assert metrics["AP"] == metrics["APm"] == 1


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_byte_order_marks(tmp_path, encoding):
    paths = coco_sets.write(tmp_path, *coco_sets.g2())
    for path in paths:
        path.write_text(path.read_text(), encoding=encoding)
    assert ik.evaluate(*paths).metrics["AP"] == 1


@pytest.mark.parametrize(
    ("true_id", "found_id"),
    [
        ("frame_a", "frame_a"),
        (1, "1"),
        ("1", 1),
        (1, 1.0),
        (2**53 + 1, 2**53 + 1),
        (10**30, 10**30),
        (1, "a"),
    ],
)
def test_image_ids_of_any_type(score, true_id, found_id):
    truth, found = coco_sets.g2()
    truth["images"][0]["id"] = true_id
    for records, key in ((truth["annotations"], true_id), (found, found_id)):
        for record in records:
            record["image_id"] = key
    assert score(truth, found).metrics["AP"] == 1


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("image_id", 99, "does not have: 99"),
        ("image_id", 1.5, "1.5"),
        ("bbox", [0, np.nan, 1, 1], r"dt.json, record 1: the box is \[0, nan, 1, 1\]"),
        ("bbox", [0, 0, -1, 1], "record 1: .* negative width"),
        ("bbox", [0, 0, 1], r"length 4.*\[1\].bbox"),
        ("score", np.nan, "dt.json, record 1: the score is nan"),
        ("score", None, r"\[1\].score"),
    ],
)
def test_bad_records_are_named(score, key, value, message):
    truth, found = coco_sets.g2()
    found[1][key] = value
    with pytest.raises(ik.DataError, match=message):
        score(truth, found)


def test_ground_truth_must_agree_with_itself(score):
    truth, found = coco_sets.g2()
    truth["annotations"][1]["image_id"] = 5
    with pytest.raises(ik.DataError, match=r"annotations\[1\]: the image_id 5"):
        score(truth, found)
    truth["images"].append({"id": 1, "file_name": "b.jpg"})
    with pytest.raises(ik.DataError, match="two entries of images have the id 1"):
        score(truth, found)


EXTRAS = st.sampled_from(
    [None, "}, {", '"}, {"image_id": 5', [{"a": 1}, {"b": 2}], {"size": [1, 2]}]
)


@given(st.lists(EXTRAS, min_size=1, max_size=30), st.sampled_from([None, 1]), st.integers(20, 400))
def test_cutting_a_list_into_pieces_never_changes_it(tmp_path, monkeypatch, extras, indent, size):
    monkeypatch.setattr(json_list, "_PIECE_BYTES", size)
    records = [
        {
            "note": extra,
            "image_id": k,
            "category_id": 1,
            "bbox": [k / 7, 1e-7, 2, 3],
            "score": 1 / (k + 1),
            "more": extra,
        }
        for k, extra in enumerate(extras)
    ]
    (path := tmp_path / "dt.json").write_text(json.dumps(records, indent=indent))
    table = ik.read_detections(path)
    assert table.image_ids.tolist() == [record["image_id"] for record in records]
    assert table.boxes.tolist() == [record["bbox"] for record in records]
    assert table.scores.tolist() == [record["score"] for record in records]


@pytest.mark.parametrize("helper", ["works", "dies"])
def test_helper_processes_change_nothing(tmp_path, monkeypatch, threads, helper):
    _, found = coco_sets.awkward(0)
    found[400]["image_id"] = "text"
    path = coco_sets.write(tmp_path, {}, found)[1]
    monkeypatch.setattr(json_list, "_PIECE_BYTES", 1000)
    monkeypatch.setattr(json_list, "_BYTES_PER_HELPER", 1000)
    if helper == "dies":
        (script := tmp_path / "dies.py").write_text("import os; os.read(0, 6)")
        monkeypatch.setattr(json_list.json_pieces, "__file__", str(script))
    start = json_list._start_helpers

    def start_and_wait(*args):
        helpers, folder = start(*args)
        assert [process.wait() for process in helpers] == [0, 0]
        assert any(folder.iterdir()) == (helper == "works")
        return helpers, folder

    monkeypatch.setattr(json_list, "_start_helpers", start_and_wait)
    threads(3)
    table = ik.read_detections(path)
    assert table.image_ids.tolist() == [record["image_id"] for record in found]
    assert table.boxes.tolist() == [record["bbox"] for record in found]
