"""What training frameworks do with pycocotools, for any pair of classes like its own."""

import copy
import pickle

import numpy as np


def finish(evaluator):
    evaluator.accumulate()
    evaluator.summarize()
    return evaluator


def plain(coco, cocoeval, paths, found, results=None, **params):
    truth = coco(str(paths[0]))
    evaluator = cocoeval(
        truth, truth.loadRes(str(paths[1]) if results is None else results), "bbox"
    )
    vars(evaluator.params).update(params)
    evaluator.evaluate()
    return finish(evaluator)


def from_an_array(coco, cocoeval, paths, found):
    return plain(
        coco,
        cocoeval,
        paths,
        found,
        np.array([[r["image_id"], *r["bbox"], r["score"], r["category_id"]] for r in found]),
    )


def ultralytics(coco, cocoeval, paths, found):
    return plain(coco, cocoeval, paths, found, imgIds=[record["image_id"] for record in found[:5]])


def proposals(coco, cocoeval, paths, found):
    return plain(coco, cocoeval, paths, found, useCats=0, maxDets=[100, 300, 1000])


def torchvision(
    coco, cocoeval, paths, found, evaluate=lambda evaluator: evaluator.evaluate(), batch=4
):
    truth = copy.deepcopy(coco(str(paths[0])))
    evaluator, by_image, blocks = cocoeval(truth, iouType="bbox"), {}, []
    for record in found:
        by_image.setdefault(record["image_id"], []).append(record)
    images, seen = truth.getImgIds()[::-1], []
    for start in range(0, len(images), batch):
        ids = list(np.unique(images[start : start + batch]))
        results = [dict(record) for key in ids for record in by_image.get(key, ())]
        evaluator.cocoDt, evaluator.params.imgIds = (
            coco.loadRes(truth, results) if results else coco(),
            ids,
        )
        evaluate(evaluator)
        blocks.append(
            np.asarray(evaluator.evalImgs).reshape(-1, len(evaluator.params.areaRng), len(ids))
        )
        seen += ids
    ids, first = np.unique(seen, return_index=True)
    evaluator.evalImgs, evaluator.params.imgIds = (
        list(np.concatenate(blocks, 2)[..., first].flatten()),
        list(ids),
    )
    evaluator._paramsEval = copy.deepcopy(evaluator.params)
    return finish(evaluator)


def detr(coco, cocoeval, paths, found):
    def own_loop(self):
        p = self.params
        assert p.useSegm is None
        self._prepare()
        self.ious = {
            (image, label): self.computeIoU(image, label)
            for image in p.imgIds
            for label in p.catIds
        }
        self.evalImgs = [
            self.evaluateImg(i, c, a, p.maxDets[-1])
            for c in p.catIds
            for a in p.areaRng
            for i in p.imgIds
        ]
        self._paramsEval = copy.deepcopy(p)

    evaluator = torchvision(coco, cocoeval, paths, found, own_loop)
    evaluator.eval = pickle.loads(pickle.dumps(evaluator.eval))
    return evaluator


def old_torchvision(coco, cocoeval, paths, found):
    truth, results = coco(str(paths[0])), coco()
    records = [
        r | {"id": k + 1, "area": r["bbox"][2] * r["bbox"][3], "iscrowd": 0}
        for k, r in enumerate(found)
    ]
    results.dataset.update(
        images=truth.dataset["images"], categories=truth.dataset["categories"], annotations=records
    )
    results.anns, results.imgToAnns = {r["id"]: r for r in records}, {}
    for record in records:
        results.imgToAnns.setdefault(record["image_id"], []).append(record)
    evaluator = cocoeval(truth, results, "bbox")
    evaluator.evaluate()
    return finish(evaluator)


def detectron2(coco, cocoeval, paths, found):
    class Shrunk(cocoeval):
        def computeIoU(self, imgId, catId):
            assert isinstance(self._gts[imgId, catId] + self._dts[imgId, catId], list)
            return np.asarray(super().computeIoU(imgId, catId)) * 0.8

    return plain(coco, Shrunk, paths, found, copy.deepcopy(found))


def mmdet(coco, cocoeval, paths, found):
    class Wrapped(coco):
        def __init__(self, annotation_file=None):
            super().__init__(annotation_file=annotation_file)
            self.img_ann_map, self.cat_img_map = self.imgToAnns, self.catToImgs

    classes = Wrapped(str(paths[0])).getCatIds([], [], [])[:2]
    return plain(
        Wrapped,
        cocoeval,
        paths,
        found,
        catIds=classes,
        iouThrs=np.array([0.5, 0.6]),
        maxDets=[100, 300, 1000],
    )


def edited_and_copied(coco, cocoeval, paths, found):
    truth = coco(str(paths[0]))
    results = truth.loadRes(str(paths[1]))
    for record in truth.anns.values():
        record["iscrowd"] = 0
    evaluator = cocoeval(truth, results, "bbox")
    evaluator.evaluate()
    return finish(pickle.loads(pickle.dumps(copy.deepcopy(evaluator))))


SEQUENCES = [
    plain,
    from_an_array,
    ultralytics,
    proposals,
    torchvision,
    detr,
    old_torchvision,
    detectron2,
    mmdet,
    edited_and_copied,
]
