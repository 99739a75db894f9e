import os

import numpy as np
import pytest
from boxes import random_boxes

import ioukit as ik

torch = pytest.importorskip("torch")
ops = pytest.importorskip("torchvision.ops")

from ioukit.nn import IoULoss  # noqa: E402


def tensors(count=9, device="cpu", dtype=torch.float64):
    return [
        torch.tensor(
            random_boxes(count, seed, extent=12), dtype=dtype, device=device, requires_grad=True
        )
        for seed in (1, 2)
    ]


def ours(a, b):
    return ik.iou_loss(a, b, measure="giou", reduction="mean") + ik.iou_matrix(a, b).square().sum()


def theirs(a, b):
    return 1 - ops.generalized_box_iou(a, b).diagonal().mean() + ops.box_iou(a, b).square().sum()


def with_gradients(function, a, b):
    value = function(a, b)
    return value, *torch.autograd.grad(value, (a, b))


@pytest.mark.parametrize(
    ("measure", "reference"),
    [
        ("giou", ops.generalized_box_iou_loss),
        ("diou", ops.distance_box_iou_loss),
        ("ciou", ops.complete_box_iou_loss),
    ],
)
def test_gradients_agree_with_autograd_through_torchvision(device, measure, reference):
    a, b = (100 * x for x in tensors(200, device))  # Large, as CIoU passes on no `eps`.
    got = with_gradients(lambda x, y: ik.iou_loss(x, y, measure=measure, reduction="sum"), a, b)
    torch.testing.assert_close(
        got, with_gradients(lambda x, y: reference(x, y, "sum", 0), a, b), rtol=1e-9, atol=1e-13
    )


@pytest.mark.parametrize("backend_name", ["aot_eager", "inductor"])
def test_compile_with_changing_counts(device, backend_name):
    torch.compiler.reset()
    compiled = torch.compile(ours, fullgraph=True, dynamic=True, backend=backend_name)
    with torch._dynamo.config.patch(error_on_recompile=True):
        for count in (9, 14):
            a, b = tensors(count, device)
            torch.testing.assert_close(with_gradients(compiled, a, b), with_gradients(theirs, a, b))


def test_compile_with_a_changing_plain_weight():
    torch.compiler.reset()
    a, b = (tensor.detach() for tensor in tensors())
    step = torch.compile(lambda w: ik.iou_loss(a, b, weight=w), fullgraph=True, backend="aot_eager")
    for weight in range(10):  # More than torch would compile anew for.
        torch.testing.assert_close(step(weight + 0.5), ik.iou_loss(a, b) * (weight + 0.5))


def test_compile_with_every_option():
    def step(a, b, weight):
        loss = IoULoss(
            ik.Measure("nwd", scale=3), form="log", focal_gamma=0.5, reduction="mean", check=True
        )
        return lambda: (
            loss(a, b, weight),
            ik.iou_loss_and_grad(a, b, measure="ciou")[1],
            ik.is_hit(ik.convert_boxes(a, "xyxy", "xywh"), b[0].abs(), 0.2, fmt="xywh"),
            torch.vmap(lambda x, y: ik.iou_paired(x, y))(a, b),
        )

    a, b = tensors()
    run = step(a, b, torch.rand(9))
    torch.testing.assert_close(torch.compile(run, fullgraph=True, backend="eager")(), run())
    with pytest.raises(ValueError, match="row 0 of target"):
        torch.compile(step(a, -b, torch.rand(9)), fullgraph=True, backend="eager")()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_autocast(device, dtype):
    a, b = tensors(device=device, dtype=dtype)
    with torch.autocast(device, dtype):
        value, grad, _ = with_gradients(ours, a, b)
    assert (value.dtype, grad.dtype) == (torch.float32, dtype)
    torch.testing.assert_close(value, theirs(a.float(), b.float()))


def test_function_transforms(device):
    a, b = (x.detach() for x in tensors(12, device))
    tangents = torch.rand_like(a), torch.rand_like(b)

    def forward_mode(function):
        with torch.autograd.forward_ad.dual_level():
            value = function(torch.autograd.forward_ad.make_dual(a, tangents[0]), b)
            return torch.autograd.forward_ad.unpack_dual(value).tangent

    for transform in (
        lambda f: torch.vmap(f)(a.view(3, 4, 4), b.view(3, 4, 4)),
        lambda f: torch.func.grad(f, (0, 1))(a, b),
        lambda f: torch.func.jvp(f, (a, b), tangents),
        lambda f: torch.func.hessian(f)(a, b),
        lambda f: torch.autograd.functional.hessian(f, (a, b)),
        lambda f: torch.autograd.functional.jacobian(f, (a, b), vectorize=True),
        forward_mode,
    ):
        torch.testing.assert_close(transform(ours), transform(theirs))
    with pytest.raises(ValueError, match=r"row \(0, 0\) of b"):
        torch.vmap(lambda x, y: ik.iou_paired(x, y, check=True))(a.view(3, 4, 4), -b.view(3, 4, 4))


def test_backward_twice_over_a_kept_graph(device):
    a, b = tensors(device=device)
    loss = ik.iou_loss(a, b.detach(), reduction="sum")
    loss.backward(retain_graph=True)
    once = a.grad.clone()
    loss.backward()
    torch.testing.assert_close(a.grad, 2 * once)


def test_an_empty_mean_keeps_its_graph(device):
    a, b = tensors(0, device)
    value, grad, _ = with_gradients(lambda x, y: ik.iou_loss(x, y, reduction="mean"), a, b)
    assert (value.item(), grad.shape) == (0, (0, 4))


class Model(torch.nn.Module):
    def forward(self, a, b):
        return ours(a, b) + ik.iou_loss(a, b, measure="ciou", form="log").sum()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "how", ["export", "strict export", "make_fx", "trace", "onnx", "legacy onnx"]
)
def test_exported_graphs_compute_new_input(how, tmp_path):
    example = tuple(x.detach() for x in tensors(5, dtype=torch.float32))
    fresh = [
        x.detach().flip(1 - k).sort(1).values for k, x in enumerate(tensors(5, dtype=torch.float32))
    ]
    if "onnx" in how:
        runtime = pytest.importorskip("onnxruntime")
        torch.onnx.export(
            Model(), example, tmp_path / "model.onnx", input_names=["a", "b"], dynamo=how == "onnx"
        )
        feed = dict(zip("ab", (x.numpy() for x in fresh), strict=True))
        got = runtime.InferenceSession(tmp_path / "model.onnx").run(None, feed)[0]
    elif "export" in how:
        count = {0: torch.export.Dim("count")}
        got = torch.export.export(
            Model(), example, dynamic_shapes=(count, count), strict="strict" in how
        ).module()(*fresh)
    elif how == "make_fx":
        from torch.fx.experimental.proxy_tensor import make_fx

        got = make_fx(Model())(*example)(*fresh)
    else:
        got = torch.jit.trace(Model(), example)(*fresh)
    np.testing.assert_allclose(got, Model()(*fresh), rtol=1e-5)


def test_operators_pass_opcheck(device):
    a, b = tensors(device=device)
    ours(a, b)
    weight, job = (
        torch.rand(9).to(a).requires_grad_(),
        ("giou", "xyxy", "measure", False, False, 0.0, 0.0),
    )
    loss = ("eiou", "xyxy", "linear", False, True, 0.0, 0.0)
    for name, arguments in [
        ("paired", (a, b, weight, [True] * 3, True, False, *loss)),
        ("paired", (a, b.detach(), None, [True, False, False], False, True, *job)),
        ("matrix", (a, b, True, *job)),
        ("matrix_gradient", (a.detach(), b.detach(), torch.rand(9, 9).to(a), 1, *job)),
    ]:
        assert set(
            torch.library.opcheck(getattr(torch.ops.ioukit, name).default, arguments).values()
        ) == {"SUCCESS"}


def total_overlap(_):
    boxes = torch.tensor([[0.0, 0, 1, 1]]).repeat(1000, 1)
    return ik.iou_matrix(boxes, boxes).sum()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore")
def test_data_loader_workers():
    total_overlap(None)
    loader = torch.utils.data.DataLoader(
        [0, 1], num_workers=2, collate_fn=total_overlap, timeout=60, multiprocessing_context="fork"
    )
    assert list(loader) == [1e6, 1e6]


@pytest.mark.parametrize("measure", ["giou", "diou", "ciou", "eiou", "siou", "probiou"])
def test_adam_recovers_from_inverted_boxes_and_points(measure):
    pred = torch.tensor(
        [[3.0, 3, -1, -1], [2, 0, 0, 2], [1, 1, 1, 1], [3, 2, 3, 2]], requires_grad=True
    )
    target, optimizer = torch.tensor([[0.0, 0, 2, 2]] * 4), torch.optim.Adam([pred], 0.05)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 500)
    for _ in range(500):
        optimizer.zero_grad()
        IoULoss(measure, reduction="sum")(pred, target).backward()
        optimizer.step()
        schedule.step()
    assert (ik.iou_paired(pred, target) > 0.9).all()


@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_a_cuda_loss_never_waits_and_can_be_captured(device):
    (a, b), weight = tensors(20_000, device, torch.float32), torch.rand(20_000, device=device)

    def step():
        loss = ik.iou_loss(a, b, measure="ciou", weight=weight, reduction="mean")
        return loss.detach(), *torch.autograd.grad(loss, (a, b))

    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        step()
        torch.cuda.set_sync_debug_mode("error")
        try:
            step()
        finally:
            torch.cuda.set_sync_debug_mode("default")
    with torch.cuda.graph(graph, stream=stream):
        captured = step()
    a.data.add_(1)
    graph.replay()
    torch.testing.assert_close(captured, step())


@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_cuda_gives_the_cpus_bits_even_when_unaligned(device):
    for measure in ("iou", "ciou", "siou", "probiou"):
        for dtype in (torch.float32, torch.float64):
            a, b = (x.detach() for x in tensors(300, dtype=dtype))
            shifted = torch.cat([a.new_zeros(1), a.flatten()]).cuda()[1:].view(-1, 4)
            for x in (a.cuda(), a.cuda(), shifted):
                assert torch.equal(
                    ik.iou_matrix(x, b.cuda(), measure=measure).cpu(),
                    ik.iou_matrix(a, b, measure=measure),
                )
    with pytest.raises(ValueError, match="one device"):
        ik.iou_paired(a, b.cuda())
