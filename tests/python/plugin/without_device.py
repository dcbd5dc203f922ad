"""Tests that also load without devsan and without a driver."""

import devsan


def test_nothing():
    pass


def test_findings():
    assert not devsan.findings()


def test_expect():
    with devsan.expect("out-of-bounds"):
        pass
