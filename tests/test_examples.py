import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).parents[1] / "examples"


def run(name, *arguments):
    command = [sys.executable, EXAMPLES / name, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_locate_objects(tmp_path):
    assert "40 of 40 objects found, 0 false" in run("locate_objects.py", tmp_path / "found.png")
    assert (tmp_path / "found.png").stat().st_size
