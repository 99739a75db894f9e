"""The CUDA kernels without a GPU: their values in Triton's interpreter, and that they compile."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from boxes import random_boxes

import ioukit as ik

torch = pytest.importorskip("torch")
triton = pytest.importorskip("triton")


def test_the_contract_holds_in_the_interpreter():
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-k",
        "triton",
        Path(__file__).parents[1] / "ops",
    ]
    done = subprocess.run(
        command, env=os.environ | {"TRITON_INTERPRET": "1"}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-5000:]


@pytest.mark.parametrize(
    ("architecture", "dtype"), [(80, "float32"), (90, "float32"), (90, "float64")]
)
def test_kernels_compile(architecture, dtype, monkeypatch):
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource
    from triton.runtime.jit import mangle_type

    compiled = {}

    def compile_instead(launcher, programs, arrays, *numbers):
        kernel, constants = launcher._kernel, launcher._constants
        signature = {
            p.name: "constexpr" if p.is_constexpr else p.annotation_type for p in kernel.params
        }
        signature.update(zip(kernel.arg_names, map(mangle_type, arrays), strict=False))
        options = {"num_warps": launcher._warps, "enable_fp_fusion": False}
        result = triton.compile(
            ASTSource(kernel, signature, constants), GPUTarget("cuda", architecture, 32), options
        )
        compiled[kernel.__name__] = result.asm
        for array in arrays:
            if not array.is_floating_point():
                array.zero_()

    monkeypatch.setattr("ioukit._backends.cuda.launching.Launcher.__call__", compile_instead)
    monkeypatch.setattr("ioukit._ops.libraries.torch_kernels.on_host", lambda _: False)
    a, b = (
        torch.tensor(random_boxes(5, seed).astype(dtype), requires_grad=True) for seed in (1, 2)
    )
    ik.iou_loss(
        a, b, measure="ciou", form="log", focal_gamma=0.5, weight=torch.ones(5), reduction="mean"
    )
    ik.iou_matrix(a, b, measure="probiou").sum().backward()
    ik.nms(a, torch.ones(5), groups=torch.arange(5), measure="diou")
    assert set(compiled) == {"_paired", "_matrix", "_gradient", "_rank", "_suppress"}
    for asm in compiled.values():
        assert asm["cubin"]
        assert not any(
            approximate in asm["ptx"]
            for approximate in ("div.full", "div.approx", "sqrt.approx", "fma.")
        )
