"""Error analysis and model comparison at the size of COCO val2017."""

import evaluation
import hotcoco
import inputs
from harness import Case, Peer

import ioukit as ik


def cases():
    paths = inputs.coco_files()
    result, theirs = (
        ik.evaluate(*paths),
        hotcoco.COCOeval(*evaluation.load(hotcoco.COCO, paths), "bbox"),
    )
    theirs.evaluate()
    peer = Peer(
        theirs.tide_errors,
        lambda errors: [
            errors["delta_ap"][kind] for kind in ("Cls", "Loc", "Both", "Dupe", "Bkg", "Miss")
        ],
    )
    yield Case(
        "error analysis",
        lambda: ik.analysis.errors(result),
        {"hotcoco": peer},
        2,
        tolerance=0.005,
        answer=lambda errors: list(errors.lost.values()),
    )
    peer = Peer(
        lambda: hotcoco.compare(theirs, theirs, n_bootstrap=1000),
        lambda comparison: comparison["metrics_a"]["AP"],
    )
    yield Case(
        "comparison, 1,000 samples",
        lambda: ik.analysis.compare(result, result),
        {"hotcoco": peer},
        2,
        answer=lambda comparison: comparison.a.value,
    )
