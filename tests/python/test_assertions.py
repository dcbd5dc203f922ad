"""devsan.expect and devsan.findings. plugin_test.sh has the cases that must fail a run."""

import unittest

import pytest
from driver_kernels import STORE_LINE, fill, store_equal_values

import devsan


def test_correct_kernel_has_no_findings():
    fill(8)
    assert devsan.findings() == []


def test_block_gives_its_finding():
    with devsan.expect("out-of-bounds") as found:
        fill(11)
    [finding] = found
    assert (finding.kind, finding.is_error, finding.count) == ("out-of-bounds", True, 3)
    assert finding.kernel_names == ("fill", "fill(int*, unsigned int)", "_Z4fillPij")
    assert [(at.file.endswith("fill.cu"), at.line) for at in finding.locations] == [
        (True, STORE_LINE)
    ]
    assert f"fill.cu:{STORE_LINE}:3: error: out-of-bounds" in str(finding)
    assert devsan.findings() == []


@pytest.mark.parametrize("kernel", ["fill", "fill(int*, unsigned int)", "_Z4fillPij"])
def test_matchers(kernel):
    with devsan.expect("out-of-bounds", kernel=kernel, line=STORE_LINE, count=2):
        fill(10)


@pytest.mark.parametrize(
    "wrong", [{"kind": "data-race"}, {"kernel": "fil"}, {"line": STORE_LINE + 1}, {"count": 0}]
)
def test_mismatch_fails_and_leaves_the_finding_to_the_enclosing_block(wrong):
    with (
        devsan.expect("out-of-bounds"),
        pytest.raises(AssertionError, match=r"it draws\n.*out-of-bounds"),
        devsan.expect(**{"kind": "out-of-bounds"} | wrong),
    ):
        fill(9)


def test_clean_block_fails():
    message = "draws out-of-bounds in kernel fill\n  Actual: it draws no finding"
    with pytest.raises(AssertionError, match=message):
        with devsan.expect("out-of-bounds", kernel="fill"):
            fill(8)


def test_earlier_work_does_not_count():
    with devsan.expect("out-of-bounds"):
        fill(9)
        with pytest.raises(AssertionError), devsan.expect("out-of-bounds"):
            fill(8)


def test_listing_claims_nothing():
    with devsan.expect("out-of-bounds", count=3):
        fill(9)
        assert [finding.count for finding in devsan.findings()] == [1]
        fill(10)
        assert [finding.count for finding in devsan.findings()] == [3]


def test_warning_can_be_expected():
    with devsan.expect("data-race") as found:
        store_equal_values()
    assert [finding.is_error for finding in found] == [False]


def test_exception_passes_through_a_block_that_matches():
    with pytest.raises(KeyError), devsan.expect("out-of-bounds"):
        fill(9)
        raise KeyError


def test_exception_does_not_excuse_a_missing_finding():
    with pytest.raises(AssertionError) as raised, devsan.expect("out-of-bounds"):
        raise KeyError
    assert isinstance(raised.value.__context__, KeyError)


@pytest.mark.parametrize("skip", [pytest.skip.Exception, unittest.SkipTest, KeyboardInterrupt])
def test_block_can_be_abandoned(skip):
    with pytest.raises(skip), devsan.expect("out-of-bounds"):
        raise skip("not today")


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match=r"'overrun' is no kind.* out-of-bounds, .*data-race"):
        devsan.expect("overrun")
    with pytest.raises(TypeError, match="kernel must be str, not function"):
        devsan.expect("out-of-bounds", kernel=fill)
