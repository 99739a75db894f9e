import json

import numpy as np
import pytest
from click.testing import CliRunner

from ioukit._cli.main import cli
from ioukit._ops import simulation


@pytest.mark.parametrize(
    ("loss", "adam"),
    [*((name, False) for name in ("iou", "giou", "diou", "ciou", "eiou")), ("diou", True)],
)
def test_one_percent_agrees_with_autograd(loss, adam):
    pytest.importorskip("torchvision")
    from by_autograd import final_errors

    rows = np.random.default_rng(0).choice(1_715_000, 17_150, replace=False)
    starts, targets = (boxes.reshape(-1, 4)[rows] for boxes in simulation.cases(5000))
    got, want = (
        simulation.simulate(loss, starts, targets, adam).final,
        final_errors(loss, starts, targets, adam),
    )
    # Near the target a box hops from side to side, so single cases differ by a last step.
    assert np.quantile(abs(got - want), 0.99) < 0.02
    assert (got.mean(), np.median(got)) == pytest.approx((want.mean(), np.median(want)), rel=0.05)


def test_the_command(tmp_path):
    arguments = [
        "simulate",
        "--points",
        "40",
        "--losses",
        "iou,ciou",
        "--json",
        "-",
        "--plot",
        str(tmp_path / "plot.png"),
    ]
    content = json.loads(CliRunner().invoke(cli, arguments, catch_exceptions=False).stdout)
    assert content["cases"] == 40 * 343
    assert (
        content["losses"]["ciou"]["median_error"]
        < 0.01
        < 3
        < content["losses"]["iou"]["mean_error"]
    )
    assert (tmp_path / "plot.png").stat().st_size
