import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from ioukit._data.sample import write_sample

EXAMPLES = Path(__file__).parents[1] / "examples"


def run(name, *arguments):
    command = [sys.executable, EXAMPLES / name, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_locate_objects(tmp_path):
    assert "40 of 40 objects found, 0 false" in run("locate_objects.py", tmp_path / "found.png")
    assert (tmp_path / "found.png").stat().st_size


def test_fit_boxes(tmp_path):
    rows = {
        line.split()[0]: list(map(float, line.split()[1:]))
        for line in run("fit_boxes.py", tmp_path / "paths.png").splitlines()[1:]
    }
    assert rows["iou"][0] == 0
    assert all(value > 0.9 for name in ("diou", "ciou", "eiou") for value in rows[name])


@pytest.mark.parametrize("own_data", [False, True])
def test_a_few_steps_of_training(tmp_path, own_data):
    pytest.importorskip("torch")
    options = []
    if own_data:
        truth, _ = write_sample(tmp_path)
        for number in range(1, 61):
            Image.new("RGB", (64, 48)).save(tmp_path / f"street_{number:03}.jpg")
        options = ["--coco", truth, "--images", tmp_path, "--size", 64]
    lines = run(
        "train_detector.py",
        "--steps",
        3,
        "--seeds",
        1,
        "--losses",
        "L2",
        "GIoU",
        "--jobs",
        1,
        *options,
    ).splitlines()
    assert [line.split()[1] for line in lines] == ["Loss", "---", "L2", "GIoU"]
