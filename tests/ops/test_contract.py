"""What holds for every measure, format, float type and back end."""

import backends
import numpy as np
import pytest
from backends import device_of
from boxes import FORMATS, MEASURES, in_format, naive, naive_matrix, random_boxes

import ioukit as ik

A, B = random_boxes(11, 1, extent=12), random_boxes(11, 2, extent=12)
TOLERANCE = {"float32": 2e-5, "float64": 1e-7}
# Every measure meets every format on the CPU and GPU kernels. The back ends that are slow to test
# get one format a measure. Each measure or format meets both float types.
COMBINATIONS = [
    (name, measure, fmt, list(TOLERANCE)[(i // 4 + j) % 2])
    for name in backends.NAMES
    for i, measure in enumerate(MEASURES)
    for j, fmt in enumerate(FORMATS)
    if name not in ("jax", "triton") or i % 4 == j
]
KINKS = np.array(
    [
        [[0, 0, 2, 2], [0, 0, 2, 2]],
        [[0, 0, 1, 1], [1, 0, 2, 1]],
        [[0, 0, 2, 1], [0, 0, 3, 2]],
        [[1, 1, 1, 1], [0, 0, 3, 2]],
        [[3, 3, -1, -1], [0, 0, 2, 3]],
        [[1, 0, 1, 2], [0, 0, 3, 2]],
        [[1, 1, 1, 1], [1, 1, 1, 1]],
    ],
    float,
).swapaxes(0, 1)


def slopes(measure, fmt, a, b, side):
    """Central differences of the naive formula in box `a` (side 0) or `b` (side 1)."""
    steps, alpha = 1e-6 * np.linalg.inv(in_format(np.eye(4), fmt)), naive("alpha", a, b)

    def at(step):
        return naive(measure, a + (1 - side) * step, b + side * step, alpha)

    return np.array([at(step) - at(-step) for step in steps]) / 2e-6


@pytest.mark.parametrize(("backend", "measure", "fmt", "dtype"), COMBINATIONS, indirect=["backend"])
def test_values_and_gradients(backend, measure, fmt, dtype):
    a, b = (backend.array(in_format(boxes, fmt).astype(dtype)) for boxes in (A, B))
    loss, grad = ik.iou_loss_and_grad(a, b, measure=measure, fmt=fmt)
    assert (type(loss), loss.dtype, device_of(loss)) == (type(a), a.dtype, device_of(a))
    want = naive_matrix(measure, A, B)
    np.testing.assert_allclose(1 - backend.numpy(loss), want.diagonal(), atol=TOLERANCE[dtype])
    want_grad = [-slopes(measure, fmt, p, q, 0) for p, q in zip(A, B, strict=True)]
    np.testing.assert_allclose(backend.numpy(grad), want_grad, atol=TOLERANCE[dtype])
    assert not backend.numpy(ik.iou_loss_and_grad(a, a, measure=measure, fmt=fmt)[0]).any()
    if fmt != "ltrb":
        values = ik.iou_matrix(a, b, measure=measure, fmt=fmt)
        np.testing.assert_allclose(backend.numpy(values), want, atol=TOLERANCE[dtype])


@pytest.mark.parametrize("measure", MEASURES)
def test_autodiff_in_both_boxes_and_the_weight(backend, measure):
    if backend.gradients is None:
        pytest.skip("NumPy has no autodiff")
    weight = np.linspace(0, 2, len(A))
    rows = 1 - naive_matrix(measure, A, B).diagonal()

    def loss(a, b, w):
        return 3 * ik.iou_loss(a, b, measure=measure, weight=w, reduction="mean")

    *in_boxes, in_weight = map(
        backend.numpy, backend.gradients(loss, *map(backend.array, (A, B, weight)))
    )
    for side, grad in enumerate(in_boxes):
        want = [
            -3 * w * slopes(measure, "xyxy", p, q, side)
            for p, q, w in zip(A, B, weight, strict=True)
        ]
        np.testing.assert_allclose(grad, np.array(want) / weight.sum(), atol=1e-7)
    np.testing.assert_allclose(
        in_weight, 3 * (rows - np.average(rows, weights=weight)) / weight.sum()
    )


@pytest.mark.parametrize("measure", ["giou", "ciou", "nwd"])
def test_autodiff_through_a_batch_of_matrices(backend, measure):
    if backend.gradients is None:
        pytest.skip("NumPy has no autodiff")
    a, b = random_boxes(22, 3).reshape(2, 11, 4), random_boxes(140, 4).reshape(2, 70, 4)
    upstream = np.random.default_rng(0).normal(size=(2, 11, 70))
    want = np.zeros_like(a), np.zeros_like(b)
    for k, i, j in np.ndindex(upstream.shape):
        for side, at in enumerate((i, j)):
            want[side][k, at] += upstream[k, i, j] * slopes(measure, "xyxy", a[k, i], b[k, j], side)
    grads = backend.gradients(
        lambda x, y: ik.iou_matrix(x, y, measure=measure) * backend.array(upstream),
        backend.array(a),
        backend.array(b),
    )
    for grad, expected in zip(grads, want, strict=True):
        np.testing.assert_allclose(backend.numpy(grad), expected, atol=1e-6)


@pytest.mark.parametrize(
    "options",
    [{"measure": m} for m in MEASURES] + [{"measure": "giou", "form": "log", "focal_gamma": 0.5}],
)
def test_kinks_follow_the_same_rules_everywhere(backend, options):
    want_loss, want = ik.iou_loss_and_grad(*KINKS, **options)
    a, b = map(backend.array, KINKS)
    np.testing.assert_allclose(backend.numpy(ik.iou_loss(a, b, **options)), want_loss, atol=1e-14)
    if backend.gradients:
        (grad,) = backend.gradients(lambda x: ik.iou_loss(x, b, **options), a)
        np.testing.assert_allclose(backend.numpy(grad), want, atol=1e-14)


def test_nan_stays_in_its_row_unless_its_weight_is_zero(backend):
    pred = backend.array([[0, 0, 1, 1], [np.nan] * 4, [0, 0, np.inf, 1]])
    target, weight = backend.array([[0.0, 0, 2, 2]] * 3), backend.array([1.0, 0, 1])
    loss, grad = ik.iou_loss_and_grad(pred, target, weight=weight)
    np.testing.assert_array_equal(backend.numpy(loss), [0.75, 0, np.nan])
    grads = [
        grad,
        *(
            backend.gradients(lambda x: ik.iou_loss(x, target, weight=weight), pred)
            if backend.gradients
            else ()
        ),
    ]
    for grad in map(backend.numpy, grads):
        assert np.isfinite(grad[0]).all()
        np.testing.assert_array_equal(grad[1:], [[0] * 4, [np.nan] * 4])


@pytest.mark.parametrize("count", [0, 1, 9000])
def test_reductions(backend, count):
    a, b, weight = random_boxes(count, 1), random_boxes(count, 2), np.arange(count, dtype=float)
    rows, grads = ik.iou_loss_and_grad(a, b, weight=weight)
    for normalizer, divisor in [(None, weight.sum()), (4, 4), (backend.array(0.0), 0)]:
        arrays = backend.array(a), backend.array(b)
        loss, grad = ik.iou_loss_and_grad(
            *arrays, weight=backend.array(weight), reduction="mean", normalizer=normalizer
        )
        scale = 1 / divisor if divisor else 0
        assert backend.numpy(loss) == pytest.approx(rows.sum() * scale)
        np.testing.assert_allclose(backend.numpy(grad), grads * scale, atol=1e-12)


def test_types_shapes_and_checks(backend):
    half = backend.array(np.float16([[0, 0, 300, 300], [0, 0, 300, 400]]))
    assert backend.numpy(ik.iou_matrix(half, half)).tolist() == [[1, 0.75], [0.75, 1]]
    whole = backend.array(np.int32([[0, 0, 50000, 50000]]))
    assert backend.numpy(ik.iou_paired(whole, [0, 0, 50000, 100000])).dtype == "float64"
    assert backend.numpy(ik.is_hit(half, half[1], iou_threshold=0.8)).tolist() == [False, True]
    assert backend.numpy(ik.convert_boxes(half, "xyxy", "cxcywh"))[0].tolist() == [
        150,
        150,
        300,
        300,
    ]
    assert tuple(ik.iou_matrix(half[:0], half).shape) == (0, 2)
    bad = backend.array([[8.0, 8, 2, 2]])
    with pytest.raises(ValueError, match="row 0 of b"):
        ik.iou_matrix(half, bad, check=None if backend.name not in ("cuda", "triton") else True)
    assert not backend.numpy(ik.iou_matrix(half, bad, check=False)).any()
    if backend.name != "numpy":
        with pytest.raises(TypeError, match="one library"):
            ik.iou_paired(half, np.zeros((2, 4)))


@pytest.mark.parametrize("measure", MEASURES)
def test_awkward_predictions_give_finite_losses_and_gradients(backend, measure):
    count = {"numpy": 1_000_000, "cuda": 1_000_000, "triton": 500}.get(backend.name, 20_000)
    rng = np.random.default_rng(0)
    scale = 10 ** rng.uniform(-8, 8, (count, 1))
    target = np.hstack([np.zeros((count, 2)), scale * rng.uniform(1, 2, (count, 2))])
    size = np.where(rng.random((count, 1)) < 0.5, scale, 10 ** rng.uniform(-8, 8, (count, 2)))
    corner = scale * rng.choice([0, 0.5, 1, -3], (count, 2))
    pred = np.hstack([corner, corner + size * rng.choice([0, 1, 1, -1], (count, 2))])
    pred[::4] = pred[::4].clip(-6e4, 6e4).astype("float16")
    pred, target = (backend.array(boxes.astype("float32")) for boxes in (pred, target))
    forms = [{"form": "log"}, {}, {"form": "log", "focal_gamma": 0.5}]
    for options in forms[: 1 if backend.name in ("jax", "triton") else 3]:
        results = list(ik.iou_loss_and_grad(pred, target, measure=measure, **options))
        if backend.name in ("plain", "jax"):
            results += backend.gradients(
                lambda x, o=options: ik.iou_loss(x, target, measure=measure, **o), pred
            )
        assert all(np.isfinite(backend.numpy(result)).all() for result in results), options
