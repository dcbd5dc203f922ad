"""CuPy's own operations give NumPy's results, and draw no finding."""

import os

import cupy
import numpy
import pytest

import devsan

# No size is a multiple of a warp, or of the pool's unit.
HOST = numpy.random.default_rng(0).random((37, 53), numpy.float32)


def with_rows_replaced(xp, x):
    x = x.copy()
    x[xp.asarray([5, 2])] = x[:2]
    return x


OPERATIONS = {
    "arithmetic": lambda xp, x: xp.exp(x) * x[0],
    "sum": lambda xp, x: x.sum(),
    "sum_of_columns": lambda xp, x: x.sum(axis=0),
    "argmax": lambda xp, x: x.argmax(axis=1),
    "sort": lambda xp, x: xp.sort(x.ravel()),
    "mask": lambda xp, x: x[x > 0.5],
    "nonzero": lambda xp, x: xp.nonzero(x > 0.5)[1],
    "scatter": with_rows_replaced,
    "matmul": lambda xp, x: x @ x.T,
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_operation_agrees_with_numpy(name):
    if name == "sort" and os.getenv("DEVSAN_TEST_DEVICE", "cpu") != "cpu":
        pytest.skip("the stand-in driver takes minutes to compile Thrust's kernels")
    got = OPERATIONS[name](cupy, cupy.asarray(HOST)).get()
    numpy.testing.assert_allclose(got, OPERATIONS[name](numpy, HOST), rtol=1e-4)
    assert devsan.findings() == []


def small_generator(seed):
    """default_rng seeds thousands of states, which takes seconds."""
    return cupy.random.Generator(cupy.random.XORWOW(seed, size=256))


@pytest.mark.parametrize("generator", [cupy.random.RandomState, small_generator])
def test_random_numbers_are_normal_and_repeat(generator):
    first, second = (generator(7).standard_normal(2001).get() for _ in range(2))
    assert (first == second).all()
    assert abs(first.mean()) < 0.1 and abs(first.std() - 1) < 0.1
