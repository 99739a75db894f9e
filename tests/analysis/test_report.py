import json
import shutil

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import ioukit as ik
from ioukit._cli.main import cli
from ioukit._data.sample import write_sample

MARKUP = "<img src=x onerror=alert(1)>$\\x$猫"


@pytest.fixture
def opened():
    """Opens a file in Chromium, and fails if it logs an error or asks for anything."""
    api = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    problems = []
    with api.sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program).new_page(
            viewport={"width": 390, "height": 800}
        )
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda problem: problems.append(problem))
        page.on(
            "request",
            lambda request: request.url.startswith(("file:", "data:")) or problems.append(request),
        )
        yield lambda path: page.goto(path.as_uri()) and page
    assert not problems


def test_the_report_in_a_browser(tmp_path, opened):
    truth, found = write_sample(tmp_path)
    content = json.loads(truth.read_text())
    content["categories"][0]["name"] = MARKUP
    (tmp_path / "pictures").mkdir()
    for image in content["images"]:
        Image.new("RGB", (64, 48)).save(tmp_path / "pictures" / image["file_name"])
        image["file_name"] = f"<b>{image['id']}</b>/{image['file_name']}"
    truth.write_text(json.dumps(content))
    arguments = [
        "evaluate",
        truth,
        found,
        "--explain",
        "--images",
        tmp_path / "pictures",
        "--report",
        tmp_path / "r.html",
    ]
    assert (
        "localisation"
        in CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False).stdout
    )
    page = opened(tmp_path / "r.html")
    assert page.locator(".classes td").first.text_content() == MARKUP
    assert page.locator("figcaption").first.text_content().startswith("<b>")
    assert page.locator("figure image").count() == 12
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [
        True,
        True,
    ]
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.get_by_role("button", name="objects").click()
    assert page.locator(".classes tbody td:nth-child(2)").all_text_contents() == [
        "28",
        "45",
        "103",
        "118",
    ]


def test_1200_classes_stay_small(tmp_path, opened):
    boxes, labels = np.tile([0.0, 0, 9, 9], (2400, 1)), np.arange(2400) // 2
    found = ik.Detections(
        boxes, np.roll(labels, 1), np.arange(2400), scores=np.linspace(0, 1, 2400)
    )
    ik.write_report(
        ik.evaluate(ik.GroundTruth(boxes, labels, np.arange(2400)), found), tmp_path / "r.html"
    )
    assert (tmp_path / "r.html").stat().st_size < 600_000
    page = opened(tmp_path / "r.html")
    page.get_by_role("searchbox").fill("1199")
    assert page.locator(".classes tbody tr:visible").count() == 1


@pytest.mark.parametrize(("objects", "found"), [(0, 0), (1, 0), (0, 1)])
def test_empty_sides(tmp_path, objects, found):
    box = [[0, 0, 5, 5]]
    result = ik.evaluate(
        ik.GroundTruth(box * objects, images=[0], class_names=["a"]),
        ik.Detections(box * found, scores=[1] * found),
    )
    ik.write_report(result, tmp_path / "r.html")
    assert "Worst images" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_compare(tmp_path):
    truth, found = write_sample(tmp_path)
    (worse := tmp_path / "worse.json").write_text(json.dumps(json.loads(found.read_text())[::2]))
    arguments = ["compare", truth, found, worse, "--json", "-", "--report", tmp_path / "r.html"]
    content = json.loads(
        CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False).stdout
    )
    assert content["comparison"]["better"] == "A"
    assert "A is better" in (tmp_path / "r.html").read_text(encoding="utf-8")
