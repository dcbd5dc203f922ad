"""Runs a test in a faulty form and as its correct twin."""

import contextlib

import pytest

import devsan

twins = pytest.mark.parametrize("fixed", [False, True], ids=["faulty", "fixed"])


def unless(fixed, kind, **wanted):
    """In the faulty form, the block must draw this finding."""
    return contextlib.nullcontext([]) if fixed else devsan.expect(kind, **wanted)
