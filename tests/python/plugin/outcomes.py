"""Tests whose names say how pytest must report them under devsan."""

import unittest

import pytest
from driver_kernels import do_what_cannot_be_checked, fill, store_equal_values

import devsan


@pytest.fixture
def faulty_setup():
    fill(9)


@pytest.fixture
def faulty_teardown():
    yield
    fill(9)


@pytest.fixture
def sees_the_warning():
    yield
    assert [finding.kind for finding in devsan.findings()] == ["data-race"]


def test_overrun_FAILED():
    fill(9)


def test_next_test_PASSED():
    fill(8)
    assert devsan.findings() == []


def test_same_overrun_FAILED():
    fill(9)


def test_own_failure_too_FAILED():
    fill(9)
    raise KeyError("its own")


def test_expected_PASSED():
    with devsan.expect("out-of-bounds"):
        fill(9)


def test_other_than_expected_FAILED():
    with devsan.expect("data-race"):
        store_equal_values()
        fill(9)


def test_warning_PASSED(sees_the_warning):
    store_equal_values()
    assert [finding.kind for finding in devsan.findings()] == ["data-race"]


def test_setup_ERROR(faulty_setup):
    pass


def test_teardown_ERROR(faulty_teardown):
    pass


def test_overrun_before_skip_FAILED():
    fill(9)
    pytest.skip()


@pytest.mark.xfail
def test_overrun_in_xfail_FAILED():
    fill(9)
    raise KeyError


@pytest.mark.xfail
def test_clean_XFAIL():
    fill(8)
    raise KeyError


def test_gap_FAILED():
    do_what_cannot_be_checked()


def test_gap_before_skip_SKIPPED():
    do_what_cannot_be_checked()
    pytest.skip()


def test_gap_fails_assertions_PASSED():
    with pytest.raises(AssertionError, match="could not be checked"):
        with devsan.expect("out-of-bounds"):
            fill(9)
            do_what_cannot_be_checked()
            with pytest.raises(AssertionError, match="no_such_instruction"):
                devsan.findings()


class Unit(unittest.TestCase):
    def test_unittest_FAILED(self):
        fill(9)
