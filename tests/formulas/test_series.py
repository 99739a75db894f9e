import operator

import numpy as np
import pytest

from ioukit._backends import eager
from ioukit._formulas import primitives
from ioukit._formulas.program import record, run
from ioukit._formulas.series import lowered


def summed(function, *arguments):
    dtype = arguments[0].dtype
    inputs = primitives.placeholders(len(arguments))
    program = lowered(record([inputs], [[function(*inputs)]]), dtype.name)
    operations = dict(eager._operations(eager.NUMPY, arguments[0]))
    operations["power_of_two"] = lambda k: np.ldexp(dtype.type(1), k.astype(np.int32))
    operations["exponent"] = lambda x: (np.frexp(x)[1] - 1).astype(dtype)
    return run(program, operations, arguments)[0][0]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_series_are_within_a_few_units_of_the_last_place(dtype):
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    small = np.r_[np.exp(rng.uniform(np.log(info.tiny), 0, 5000)), rng.random(5000), 1].astype(
        dtype
    )
    y, x = np.exp(rng.uniform(-5, 5, (2, 10000))).astype(dtype)
    exponents = np.r_[np.log(small[small > 2 * info.tiny]), -small]
    for name, reference, arguments in [
        ("atan2", np.arctan2, (y, x)),
        ("log", np.log, (small,)),
        ("exp", np.exp, (exponents,)),
        ("expm1", np.expm1, (exponents,)),
    ]:
        want = reference(*(argument.astype(np.float64) for argument in arguments))
        got = summed(getattr(primitives, name), *arguments)
        np.testing.assert_allclose(got, want, rtol=4 * info.eps, err_msg=name)


def test_a_formula_cannot_branch():
    with pytest.raises(TypeError, match="where"):
        operator.truth(primitives.placeholders(1)[0] > 0)
