import os
import signal
import subprocess
import sys

import pytest

from ioukit._report.files import write_whole

COMMAND = [sys.executable, "-m", "ioukit"]
pytestmark = pytest.mark.skipif(
    sys.platform != "linux", reason="needs /dev/full, signals and limits"
)


def test_a_full_disk_gives_a_message():
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            [*COMMAND, "iou", "0,0,1,1", "0,0,2,2"], stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert (done.returncode, done.stderr) == (
        2,
        "Error: cannot write the output: No space left on device\n",
    )


def test_a_closed_pipe_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [*COMMAND, "iou", "0,0,1,1", "0,0,2,2"], stdout=writer, stderr=subprocess.PIPE, text=True
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, "")


def test_a_failed_write_leaves_the_old_file(tmp_path):
    import resource

    (path := tmp_path / "out.json").write_text("old")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10, before[1]))
    try:
        with pytest.raises(OSError, match=r"out\.json"):
            write_whole(path, b"x" * 100)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("out.json", "old")]


def test_a_terminal_sees_progress_and_ctrl_c_leaves_no_file(tmp_path):
    screen, terminal = os.openpty()
    command = [*COMMAND, "simulate", "--json", tmp_path / "out.json"]
    with subprocess.Popen(
        command, stderr=terminal, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        shown = b""
        while b"Simulating giou" not in shown:
            shown += os.read(screen, 1000)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    assert not list(tmp_path.iterdir())
    os.close(screen), os.close(terminal)


def test_ctrl_c_inside_a_callback_is_not_lost():
    script = """
import ctypes, signal, time
from ioukit._cli.main import cli, main

@cli.command()
def stuck():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(signal.SIGINT))()
    for _ in range(2000):
        time.sleep(0.01)

main()
"""
    done = subprocess.run([sys.executable, "-c", script, "stuck"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (130, "Interrupted\n")
