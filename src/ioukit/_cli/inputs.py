"""The options that say what to evaluate and how to read it, for every command that evaluates."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import click

from ioukit._cli.arguments import measure_from
from ioukit._data.catalog import Key
from ioukit._data.formats.recognition import READERS
from ioukit._data.images import read_image_list
from ioukit._data.problems import printable
from ioukit._data.reading import file_errors, read_both
from ioukit._evaluation.evaluate import evaluate, load_engine
from ioukit._evaluation.protocols import PROTOCOLS, Protocol, default_for
from ioukit._evaluation.result import Result

_RULES = [
    click.option(
        "--protocol",
        metavar="NAME",
        help=f"One of {', '.join(PROTOCOLS)}. By default, the ground truth's own, or coco.",
    ),
    click.option(
        "--iou-threshold",
        type=float,
        multiple=True,
        help="Replace the protocol's thresholds. May be repeated.",
    ),
    click.option(
        "--measure",
        metavar="NAME",
        help="What the thresholds apply to, such as giou or nwd:scale=20.",
    ),
    click.option("--max-detections", type=int, help="Replace the protocol's largest cap."),
    click.option("--class-agnostic", is_flag=True, help="Treat all classes as one."),
    click.option(
        "--strict/--no-strict",
        default=None,
        help="A match needs more than the threshold, or at least it.",
    ),
    click.option(
        "--pixel-inclusive/--no-pixel-inclusive",
        default=None,
        help="Add 1 to each size, as VOC does.",
    ),
    click.option(
        "--ignore-difficult/--no-ignore-difficult",
        default=None,
        help="Set aside objects marked difficult.",
    ),
    click.option("--classes", metavar="A,B", help="Evaluate only these classes, by name or id."),
    click.option(
        "--image-list", metavar="FILE", help="Evaluate only these images: an id or name a line."
    ),
    click.option(
        "--class-map",
        metavar="FILE|coco80-to-91",
        help="Turn the detections' classes into the ground truth's.",
    ),
    click.option("--images", metavar="DIR", help="The images: which there are, and their sizes."),
    click.option(
        "--image-sizes",
        metavar="FILE|WxH",
        help="A table of image, width and height, or one size for all.",
    ),
    click.option(
        "--score-column",
        type=int,
        metavar="N",
        help="Where a text line's score is; its class is column 1.",
    ),
]
_SIDED: dict[str, dict[str, Any]] = {
    "--{0}names": {"metavar": "FILE", "help": "The names of numbered classes."},
    "--{0}fmt": {
        "metavar": "F",
        "help": "What a box's numbers mean, such as xyxy, xywh or cxcywh.",
    },
    "--{0}file-format": {"metavar": "F", "help": f"One of {', '.join(READERS)}."},
    "--{0}normalized/--{0}pixels": {
        "default": None,
        "help": "Whether boxes are shares of the image's size.",
    },
}
FILE_OPTIONS = ("image_list", "class_map", "image_sizes", "names", "gt_names", "det_names")


def input_options(command: Callable[..., None]) -> Callable[..., None]:
    sided = [
        click.option(
            flag.format(side),
            hidden=bool(side),
            **{
                **settings,
                "help": f"{settings['help']} Also as --gt-... and --det-..., for one side.",
            },
        )
        for flag, settings in _SIDED.items()
        for side in ("", "gt-", "det-")
    ]
    for option in reversed(_RULES + sided):
        command = option(command)
    return command


def evaluated(
    ground_truth: str,
    detections: str,
    options: dict[str, Any],
    images: Iterable[Key] | None = None,
) -> Result:
    """The result for what `input_options` collected."""
    reading = dict(options)
    name, listed, classes = (reading.pop(key) for key in ("protocol", "image_list", "classes"))
    rules = {
        key: reading.pop(key)
        for key in (
            "max_detections",
            "class_agnostic",
            "strict",
            "pixel_inclusive",
            "ignore_difficult",
        )
    }
    rules.update(
        measure=measure_from(reading.pop("measure")),
        iou_thresholds=reading.pop("iou_threshold") or None,
    )
    Protocol(name or "coco", **rules)  # Refuses bad rules ahead of the reading.
    with file_errors():
        images = images if listed is None else read_image_list(listed)
    truth, found = read_both(ground_truth, detections, reading, load_engine)
    protocol = Protocol(name or default_for(truth.source.file_format), **rules)
    labels = None if classes is None else [label.strip() for label in classes.split(",")]
    return evaluate(truth, found, protocol=protocol, image_ids=images, classes=labels)


def say_what_was_read(result: Result) -> None:
    joined = result._engine.joined
    for table in (joined.truth, joined.detections):
        click.echo(
            printable(f"Read {table.source.name} as {table.source.file_format} ({table.fmt})"),
            err=True,
        )
