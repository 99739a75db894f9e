import subprocess
import sys

import coco_sequences
import coco_sets
import numpy as np
import pytest
from pycocotools.coco import COCO as RealCOCO
from pycocotools.cocoeval import COCOeval as RealCOCOeval

from ioukit.compat.pycocotools import COCO, COCOeval


@pytest.fixture
def inputs(tmp_path):
    truth, found = coco_sets.awkward(6, unit=7.3)
    return coco_sets.write(tmp_path, truth, found), found


def assert_same(ours, theirs):
    for name in ("precision", "recall", "scores", "counts"):
        np.testing.assert_array_equal(ours.eval[name], theirs.eval[name])
    np.testing.assert_array_equal(ours.stats, theirs.stats)


@pytest.mark.parametrize("sequence", coco_sequences.SEQUENCES)
def test_call_sequences(inputs, sequence, capsys):
    theirs = sequence(RealCOCO, RealCOCOeval, *inputs)
    printed = capsys.readouterr().out.splitlines()[-12:]
    ours = sequence(COCO, COCOeval, *inputs)
    assert capsys.readouterr().out.splitlines() == printed
    assert_same(ours, theirs)
    np.testing.assert_equal(list(ours.evalImgs), list(theirs.evalImgs))
    np.testing.assert_equal(ours.ious, theirs.ious)


def test_the_originals_objects_are_accepted_and_no_dicts_are_built_unasked(inputs):
    theirs = coco_sequences.plain(RealCOCO, RealCOCOeval, *inputs)
    assert_same(coco_sequences.plain(RealCOCO, COCOeval, *inputs), theirs)
    ours = coco_sequences.plain(COCO, COCOeval, *inputs)
    assert not {"evalImgs", "ious", "dataset"} & {
        *vars(ours),
        *vars(ours.cocoGt),
        *vars(ours.cocoDt),
    }


def test_lookups(inputs):
    paths, found = inputs
    image, label = found[0]["image_id"], found[0]["category_id"]

    def lookups(truth):
        ids = truth.getAnnIds([image], label, [10, 5000], False)
        by_class = (
            sorted(truth.getImgIds(catIds=[label])),
            truth.getCatIds([f"class {label}"]),
            truth.loadCats(label),
        )
        return (
            truth.getImgIds(),
            ids,
            truth.loadAnns(ids),
            truth.loadImgs(image),
            by_class,
            truth.loadRes(str(paths[1])).dataset,
        )

    assert lookups(COCO(paths[0])) == lookups(RealCOCO(str(paths[0])))
    with pytest.raises(AssertionError, match="no image 12345"):
        COCO(paths[0]).loadRes([found[0] | {"image_id": 12345}])


@pytest.mark.parametrize("sequence", [coco_sequences.plain, coco_sequences.torchvision])
def test_the_originals_faults_are_not_copied(tmp_path, sequence):
    truth, found = coco_sets.g2()
    for annotation in truth["annotations"]:
        annotation["id"] = 0
    paths = coco_sets.write(tmp_path, truth, found)
    assert sequence(COCO, COCOeval, paths, found).stats[0] == 1
    assert coco_sequences.plain(COCO, COCOeval, paths, found, maxDets=[1, 10, 300]).stats[0] == 1
    assert coco_sequences.plain(COCO, COCOeval, paths, found, []).stats[0] == 0
    with pytest.raises(ValueError, match="not finite"):
        coco_sequences.plain(COCO, COCOeval, paths, found, [found[0] | {"bbox": [np.nan] * 4}])


def test_a_missing_area_is_the_boxs(inputs):
    paths, found = inputs
    truth = COCO(paths[0])
    results, evaluators = truth.loadRes(found), []
    records = [*truth.anns.values(), *results.anns.values()]
    for record in records:
        record["area"] = record["bbox"][2] * record["bbox"][3]
    for _ in range(2):
        evaluators.append(COCOeval(truth, results, "bbox"))
        evaluators[-1].evaluate()
        coco_sequences.finish(evaluators[-1])
        for record in records:
            record.pop("area", None)
    assert_same(*evaluators)


@pytest.mark.parametrize("kind", ["segm", "keypoints"])
def test_masks_and_keypoints_go_to_the_original(tmp_path, kind):
    truth, found = coco_sets.g2()
    for record in [*truth["annotations"], *found]:
        x, y = record["bbox"][:2]
        record.update(
            segmentation=[[x, y, x + 9, y, x, y + 9 - 3 * ("score" in record)]],
            keypoints=[x, y, 2] * 17,
            num_keypoints=17,
        )
    paths, evaluators = coco_sets.write(tmp_path, truth, found), []
    for coco, cocoeval in ((COCO, COCOeval), (RealCOCO, RealCOCOeval)):
        loaded = coco(str(paths[0]))
        evaluators.append(cocoeval(loaded, loaded.loadRes(str(paths[1])), kind))
        evaluators[-1].evaluate()
        coco_sequences.finish(evaluators[-1])
    assert_same(*evaluators)


def python(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    return done.stdout + done.stderr


def test_install_without_the_original():
    printed = python("""
import sys; sys.modules["pycocotools"] = None
import ioukit.compat.pycocotools as ours; ours.install()
import pycocotools.mask; from pycocotools.cocoeval import COCOeval, maskUtils
print(COCOeval is ours.COCOeval, flush=True); pycocotools.mask.area([])""")
    assert printed.startswith("True")
    assert "pip install pycocotools" in printed


def test_torchmetrics_runs_on_it_unchanged():
    pytest.importorskip("torchmetrics")
    printed = python("""
import torch; from torchmetrics.detection import MeanAveragePrecision
import ioukit.compat.pycocotools as ours
def image(**more):
    corner = torch.rand(9, 2) * 20
    boxes = torch.cat([corner, corner + 30 + torch.rand(9, 2) * 9], 1)
    return dict(boxes=boxes, labels=torch.randint(3, (9,)), **more)
batch = [image(scores=torch.rand(9)) for _ in range(5)], [image() for _ in range(5)]
def compute():
    metric = MeanAveragePrecision(class_metrics=True, extended_summary=True)
    metric.update(*batch)
    values = {key: value for key, value in metric.compute().items() if key != "ious"}
    return values, metric._coco_backend.cocoeval
before, _ = compute(); ours.install(); after, used = compute()
torch.testing.assert_close(after, before, rtol=0, atol=0); print("same", used is ours.COCOeval)""")
    assert printed.startswith("same True"), printed
