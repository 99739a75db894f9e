"""Time ioukit beside its peers: python benchmarks/run.py [SUITE...] [--only TEXT] [--write]"""

import argparse
import importlib
import re
from importlib import metadata
from pathlib import Path

import harness

import ioukit

SUITES = [
    "overlap",
    "losses",
    "detection",
    "rotated",
    "evaluation",
    "readers",
    "training",
    "explaining",
    "simulating",
    "startup",
    "sweep",
]
PAGE = Path(__file__).parents[1] / "docs" / "speed.md"
PACKAGES = [
    "numpy", "numba", "scipy", "torch", "triton", "jax", "torchvision", "powerboxes",
    "cython_bbox", "fastbbox", "supervision", "lsnms", "opencv-python-headless", "shapely",
    "ensemble-boxes", "globox", "ultrafast-pycocotools", "hotcoco", "faster-coco-eval",
    "pycocotools", "torchmetrics",
]  # fmt: skip


def machine(suite):
    import llvmlite.binding

    installed = {
        entry.name.lower().replace("_", "-"): entry.version for entry in metadata.distributions()
    }
    versions = [
        f"{name} {installed[key]}"
        for name in PACKAGES
        if (key := name.replace("_", "-")) in installed
    ]
    processor = llvmlite.binding.get_host_cpu_name()
    if suite == "gpu":
        import torch

        processor = f"{torch.cuda.get_device_name()} beside {processor}"
    yield (
        f"Processor: {processor}, {ioukit.get_num_threads()} threads. Versions: "
        f"{', '.join(versions)}."
    )


def lines(suite, only):
    module = importlib.import_module(suite)
    if hasattr(module, "table"):
        yield from module.table()
        return
    yield harness.HEADER
    for case in module.cases():
        if re.search(only, case.name):
            yield from harness.rows(case)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "suites", nargs="*", default=SUITES, help=f"any of {', '.join(SUITES)}, gpu"
    )
    parser.add_argument("--only", default="", help="run the jobs whose names match this pattern")
    parser.add_argument("--write", action="store_true", help="replace the tables in docs/speed.md")
    options = parser.parse_args()
    for suite in options.suites:
        section = []
        for line in [*machine(suite), ""] if suite in (SUITES[0], "gpu") else []:
            print(line)
            section.append(line)
        for line in lines(suite, options.only):
            print(line, flush=True)
            section.append(line)
        print()
        if options.write:
            pattern = rf"(?s)(?<=<!-- {suite} -->\n).*?(?=<!-- end -->)"
            text = "\n" + "\n".join(section) + "\n\n"
            PAGE.write_text(
                re.sub(pattern, text.replace("\\", "\\\\"), PAGE.read_text(encoding="utf-8")),
                encoding="utf-8",
            )


if __name__ == "__main__":
    main()
