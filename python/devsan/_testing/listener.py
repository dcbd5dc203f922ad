"""Does for pytest what devsan/gtest.h's listener does for GoogleTest."""

from collections.abc import Generator
from typing import Any

import pytest

from devsan._testing.capture import Capture, Finding, Verdict

# A hook wrapper in the old style, which every pytest from 7 on accepts.
Wrapper = Generator[None, Any, None]


class Listener:
    """Fails the setup, call or teardown of a test during which an unexpected error occurs."""

    def __init__(self) -> None:
        self._pending: dict[str, tuple[str, str]] = {}  # A phase's errors and gaps, by its test.
        self._in_test: list[Finding] = []  # So that a fixture's teardown can list the test's.

    def _watch(self, item: pytest.Item) -> Wrapper:
        errors: list[str] = []

        def judge(finding: Finding) -> Verdict:
            self._in_test.append(finding)
            if finding.is_error:
                errors.append(finding.report)
            return Verdict.UNCLAIMED

        capture = Capture(self._in_test)
        yield
        gaps = capture.end(judge)
        self._pending[item.nodeid] = "".join(errors), gaps

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Wrapper:
        self._in_test.clear()
        yield from self._watch(item)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Wrapper:
        yield from self._watch(item)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Wrapper:
        yield from self._watch(item)

    # This has the last word, after xfail and skip: an error fails the run, so a test must show it.
    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Wrapper:
        report: pytest.TestReport = (yield).get_result()
        errors, gaps = self._pending.pop(item.nodeid, ("", ""))
        message = f"devsan found an error during this test:\n{errors}" if errors else ""
        if gaps and not report.skipped:
            message += f"devsan could not check all of this test:\n{gaps}"
        if message:
            _fail(report, message.rstrip())


def _fail(report: pytest.TestReport, message: str) -> None:
    """Keeps the test's own failure, if it has one."""
    if not report.failed:
        report.longrepr = message
    elif (add_section := getattr(report.longrepr, "addsection", None)) is not None:
        add_section("devsan", message)
    else:
        report.longrepr = f"{report.longrepr}\n{message}"
    report.outcome = "failed"
    vars(report).pop("wasxfail", None)
