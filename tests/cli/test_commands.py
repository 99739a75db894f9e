import json
import subprocess
import sys

import coco_sets
import pytest
from click.testing import CliRunner

from ioukit._cli.main import cli


def run(*arguments):
    return CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def files(tmp_path):
    return coco_sets.write(tmp_path, *coco_sets.g2())


def test_the_demo_scores_what_pycocotools_does(tmp_path):
    done = run("demo", "--save", tmp_path / "sample")
    sets = (
        json.loads((tmp_path / "sample" / f"{name}.json").read_text())
        for name in ("ground_truth", "detections")
    )
    assert done.exit_code == 0
    assert f"{coco_sets.reference(*sets).stats[0]:.4f}" in done.stdout


def test_json_on_standard_output_stands_alone(files):
    done = run("evaluate", *files, "--json", "-", "--max-detections", 1, "--measure", "giou")
    content = json.loads(done.stdout)
    assert content["metrics"]["AR1"] == 0.5
    assert (content["settings"]["measure"], content["settings"]["max_detections"]) == ("giou", [1])
    assert "[detections_capped]" in done.stderr


def test_subsets_are_named(tmp_path):
    truth, found = coco_sets.awkward(0)
    image, label = truth["images"][0]["id"], truth["categories"][0]["name"]
    (listed := tmp_path / "list.txt").write_text(f"{image}\r\n\r\n")
    done = run(
        "evaluate",
        *coco_sets.write(tmp_path, truth, found),
        "--image-list",
        listed,
        "--classes",
        label,
    )
    assert "1 image, 1 class" in done.stdout
    assert f"a subset of the images; classes={label}" in done.stdout


@pytest.mark.parametrize(
    ("target", "status"),
    [("AP=0.5", 0), ("ar1=0.6", 1), ("APl=0.1", 1), ("AP=40", 2), ("mAP=0.1", 2)],
)
def test_fail_under(files, target, status):
    assert run("evaluate", *files, "--fail-under", target).exit_code == status


@pytest.mark.parametrize(
    ("side", "content", "cause"),
    [
        (0, lambda text: text[:150], "cut off"),
        (1, lambda text: text[:90], "cut off"),
        (0, lambda _: '{"name": "project"}', "not a COCO file"),
        (1, lambda _: '{"name": "project"}', "not a COCO file"),
        (1, lambda _: "[" * 100_000, "too deeply"),
        (1, lambda _: "[1, 2]", "Expected `object`"),
    ],
)
def test_a_bad_file_is_named(files, side, content, cause):
    files[side].write_text(content(files[side].read_text()))
    done = run("evaluate", *files)
    assert (done.exit_code, done.stdout) == (2, "")
    assert str(files[side]) in done.stderr
    assert cause in done.stderr


def test_swapped_and_missing_files(files):
    for arguments, cause in [
        (files[::-1], "swapped"),
        ([files[0]] * 2, "swapped"),
        ([files[0], "nowhere.json"], "nowhere.json"),
    ]:
        done = run("evaluate", *arguments)
        assert done.exit_code == 2
        assert cause in done.stderr


def test_output_never_replaces_input(files, tmp_path):
    before = files[1].read_text()
    assert run("evaluate", *files, "--json", files[1]).exit_code == 2
    assert run("evaluate", *files, "--json", tmp_path / "no" / "out.json").exit_code == 2
    assert run("evaluate", *files, "--json", tmp_path / "out.json").exit_code == 0
    assert files[1].read_text() == before
    assert sorted(path.name for path in tmp_path.iterdir()) == ["dt.json", "gt.json", "out.json"]


def test_class_names_stay_text(tmp_path):
    truth, found = coco_sets.g2()
    truth["categories"][0]["name"] = "猫\x1b[2J\n"
    assert (
        "猫\\x1b[2J\\n "
        in run("evaluate", *coco_sets.write(tmp_path, truth, found), "--per-class").stdout
    )


def test_one_pair(tmp_path):
    done = run("iou", "-1,-1,1,1", "0,0,2,2", "--plot", tmp_path / "pair.png")
    assert done.stdout.splitlines()[1].split()[:5] == [
        "iou",
        "0.142857",
        "0.857143",
        "1.94591",
        "-0.0408163",
    ]
    assert (tmp_path / "pair.png").read_bytes().startswith(b"\x89PNG")
    assert "--fmt xywh" in run("iou", "8,8,2,2", "0,0,1,1").stderr
    assert run("iou", "1,2,3", "0,0,1,1").exit_code == 2


@pytest.mark.parametrize("arguments", [["--help"], ["iou", "0,0,2,2", "1,1,3,3"]])
def test_light_commands_import_nothing_heavy(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "ioukit", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "ioukit" in imported
    assert not imported & {
        "numba",
        "torch",
        "triton",
        "jax",
        "matplotlib",
        "scipy",
        "pyarrow",
        "jinja2",
    }


def test_output_replaces_only_earlier_output_in_an_input_folder(tmp_path):
    for side, line in (("gt", "0 .5 .5 .2 .2"), ("det", "0 .5 .5 .2 .2 .9")):
        (tmp_path / side).mkdir()
        (tmp_path / side / "a.txt").write_text(line)
    command = "evaluate", tmp_path / "gt", tmp_path / "det", "--file-format", "yolo", "--json"
    assert run(*command, tmp_path / "gt" / "a.txt").exit_code == 2
    assert (tmp_path / "gt" / "a.txt").read_text() == "0 .5 .5 .2 .2"
    assert [run(*command, tmp_path / "gt" / "out.json").exit_code for _ in range(2)] == [0, 0]
