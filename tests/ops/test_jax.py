import numpy as np
import pytest
from boxes import random_boxes

import ioukit as ik

jax = pytest.importorskip("jax")


def test_jit_grad_and_vmap_together():
    a, b = (random_boxes(12, seed).astype("float32").reshape(3, 4, 4) for seed in (1, 2))
    step = jax.jit(
        jax.vmap(
            jax.value_and_grad(lambda x, y: ik.iou_loss(x, y, measure="ciou", reduction="mean"))
        )
    )
    values, grads = step(a, b)
    rows, slopes = ik.iou_loss_and_grad(a, b, measure="ciou")
    np.testing.assert_allclose(values, rows.mean(1), atol=1e-6)
    np.testing.assert_allclose(grads, slopes / 4, atol=1e-6)


def test_traced_boxes_are_checked_only_on_request():
    bad = jax.numpy.array([[8.0, 8, 2, 2]])
    assert jax.jit(ik.iou_paired)(bad, bad) == 0
    with pytest.raises(Exception, match="row 0 of a"):
        jax.block_until_ready(jax.jit(lambda x: ik.iou_paired(x, x, check=True))(bad))
