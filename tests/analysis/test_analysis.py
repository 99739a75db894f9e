import json

import coco_sets
import numpy as np
import pytest

import ioukit as ik
from ioukit import analysis
from ioukit._data.sample import write_sample
from ioukit.analysis._resampling import Resampler


@pytest.fixture
def sample(tmp_path):
    return write_sample(tmp_path)


@pytest.mark.parametrize("name", ["sample", "coco-val2014-100", "coco-crowd-yolov5s"])
def test_errors_agree_with_tidecv(name, sample, request, tmp_path):
    tidecv = pytest.importorskip("tidecv")
    paths = (
        sample
        if name == "sample"
        else [
            request.getfixturevalue("data") / name / file for file in ("gt.json", "detections.json")
        ]
    )
    truth, found = (json.loads(path.read_text()) for path in paths)
    # tidecv also averages over classes without objects, and cannot take a crowd's box alone.
    truth["annotations"] = [record for record in truth["annotations"] if not record["iscrowd"]]
    present = {record["category_id"] for record in truth["annotations"]}
    found = [record for record in found if record["category_id"] in present]
    sides = tidecv.Data("truth", 1000), tidecv.Data("found", 1000)
    for record in truth["annotations"]:
        sides[0].add_ground_truth(record["image_id"], record["category_id"], record["bbox"])
    for record in found:
        sides[1].add_detection(
            record["image_id"], record["category_id"], record["score"], record["bbox"]
        )
    run = tidecv.TIDE().evaluate(*sides, mode=tidecv.TIDE.BOX)
    protocol = ik.Protocol(max_detections=1000, recall_points=[k / 100 for k in range(101)])
    ours = analysis.errors(ik.evaluate(*coco_sets.write(tmp_path, truth, found), protocol=protocol))
    assert ours.ap == pytest.approx(run.ap / 100, abs=2e-4)
    assert list(ours.counts.values()) == list(run.count_errors().values())
    assert list(ours.lost.values()) == pytest.approx(
        [lost / 100 for lost in run.fix_main_errors().values()], abs=5e-4
    )


def test_offsets_worst_images_and_confusion():
    boxes = np.array([[0, 0, 10, 10], [20, 0, 30, 10], [40, 0, 50, 10], [0, 0, 10, 10]])
    truth = ik.GroundTruth(boxes, ["cat", "cat", "dog", "dog"], ["a", "a", "a", "b"])
    guesses = [[1, 0, 11, 10], [20, 0, 30, 10], [70, 0, 80, 10], [1, 0, 11, 10]]
    result = ik.evaluate(
        truth,
        ik.Detections(
            guesses, ["cat", "dog", "cat", "dog"], ["a", "a", "a", "b"], scores=[0.9, 0.8, 0.7, 0.6]
        ),
    )
    errors, confusion = analysis.errors(result), analysis.confusion(result)
    assert errors.counts == {
        "class": 1,
        "localisation": 0,
        "both": 0,
        "duplicate": 0,
        "background": 1,
        "missed": 1,
    }
    assert errors.offsets == {
        "shift_x": (0.1, 0),
        "shift_y": (0, 0),
        "scale": (1, 0),
        "aspect": (1, 0),
    }
    assert errors.worst_images == [("a", "a", 2, 2)]
    assert (confusion.labels, confusion.matrix.tolist()) == (
        ("cat", "dog", "background"),
        [[1, 1, 0], [0, 1, 1], [1, 0, 0]],
    )


@pytest.mark.parametrize("goal", [{}, {"precision": 0.3}, {"recall": 0.2}])
def test_thresholds_give_what_they_state(tmp_path, goal):
    truth, found = coco_sets.awkward(3)
    chosen = analysis.thresholds(ik.evaluate(*coco_sets.write(tmp_path, truth, found)), **goal)

    def counts(name, threshold):
        kept = [record for record in found if record["score"] >= threshold]
        table = ik.evaluate(*coco_sets.write(tmp_path, truth, kept)).matches()
        status = table["status"][(table["label"] == name) | (name is None)].tolist()
        return [status.count(kind) for kind in ("tp", "fp", "missed")]

    for name, point in [(None, chosen.overall), *chosen.per_class.items()]:
        tp, fp, missed = counts(name, point.score_threshold)
        assert point[4:] == (tp, fp, missed)
        if tp:
            assert point[1:3] == (tp / (tp + fp), tp / (tp + missed))
            assert all(getattr(point, key) >= value for key, value in goal.items())
        if tp and not goal:
            others = [counts(name, k / 8) for k in range(1, 8)]
            assert point.f1 == max(2 * a / (2 * a + b + c) for a, b, c in others)


@pytest.mark.parametrize(
    "protocol", [ik.Protocol(recall_points=np.arange(9) / 8), ik.Protocol("voc12")]
)
def test_resampling_equals_evaluating_the_resampled_images(sample, protocol):
    truth, found = ik.read_ground_truth(sample[0]), ik.read_detections(sample[1])
    truth = truth.changed(crowd=np.arange(len(truth)) % 9 == 0)
    drawn = np.random.default_rng(0).integers(1, 61, 60)
    engine = ik.evaluate(truth, found, protocol=protocol)._engine
    got = Resampler(engine, list(range(len(protocol.iou_thresholds))))(
        np.bincount(drawn - 1, minlength=60)[:, None].astype(float)
    )
    (image, rows), (found_image, kept) = (
        np.nonzero(drawn[:, None] == table.image_ids) for table in (truth, found)
    )
    again = ik.evaluate(
        ik.GroundTruth(
            truth.boxes[rows], truth.labels[rows], image, fmt="xywh", crowd=truth.crowd[rows]
        ),
        ik.Detections(
            found.boxes[kept],
            found.labels[kept],
            found_image,
            scores=found.scores[kept],
            fmt="xywh",
        ),
        protocol=protocol,
    )
    assert got[0] == pytest.approx(again.metrics["AP"], abs=1e-12)


def simulated(rng, images, errors=(0.1, 0.1)):
    """Results of models on one draw of images, some of which are harder than others."""
    image = np.repeat(np.arange(images), 4)
    boxes, labels = (
        np.tile([[30.0 * k, 0, 20, 20] for k in range(4)], (images, 1)),
        rng.integers(3, size=len(image)),
    )
    truth, hardness = (
        ik.GroundTruth(boxes, labels, image, fmt="xywh"),
        rng.uniform(0.3, 1.7, images)[image, None],
    )
    for error in errors:
        noise = rng.normal(0, error, boxes.shape) * hardness
        found = ik.Detections(
            abs(boxes + 20 * noise),
            labels,
            image,
            fmt="xywh",
            scores=rng.random(len(image)) - abs(noise).sum(1),
        )
        yield ik.evaluate(truth, found, protocol=ik.Protocol(size_ranges={}, max_detections=()))


def test_intervals_cover_and_equal_models_are_rarely_told_apart():
    rng = np.random.default_rng(0)
    truth = next(simulated(rng, 50_000)).metrics["AP"]
    comparisons = [analysis.compare(*simulated(rng, 300), samples=64) for _ in range(200)]
    assert (
        0.9
        <= np.mean([own.low <= truth <= own.high for c in comparisons for own in (c.a, c.b)])
        <= 0.98
    )
    assert 0.015 <= np.mean([comparison.better is not None for comparison in comparisons]) <= 0.09


def test_a_real_difference_is_found_on_any_number_of_threads(threads):
    a, b = simulated(np.random.default_rng(0), 200, (0.12, 0.08))
    first = analysis.compare(a, b)
    threads(1)
    assert analysis.compare(a, b) == first
    assert first.verdict.startswith("B is better")
    assert analysis.interval(a) == first.a
    with pytest.raises(ValueError, match="same images"):
        analysis.compare(a, next(simulated(np.random.default_rng(1), 100)))
