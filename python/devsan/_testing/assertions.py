"""devsan.expect and devsan.findings. They need no test framework."""

import sys
from types import TracebackType

from devsan import _runtime
from devsan._testing import capture
from devsan._testing.capture import Finding, Verdict


def findings() -> list[Finding]:
    """Waits for the device, and returns the errors and warnings that have been found.

    They are those of the enclosing `expect` block or pytest test, or else of the whole process,
    without those that a block expected. Raises AssertionError if some work was not checked.
    """
    __tracebackhide__ = True
    found, gaps = capture.peek()
    if gaps:
        raise AssertionError(f"devsan cannot list the findings, since not all was checked:\n{gaps}")
    return found


def expect(
    kind: str, *, kernel: str | None = None, line: int | None = None, count: int | None = None
) -> "Expectation":
    """Asserts that the `with` block draws a finding of this kind, such as "out-of-bounds".

    `kernel` is a simple, full or mangled name, `line` is in any of the finding's device stacks,
    and `count` is the number of faulty accesses. The findings that match do not fail the run, and
    after the block they are in the list that `as` gives.
    """
    __tracebackhide__ = True
    for name, value, wanted in ("kernel", kernel, str), ("line", line, int), ("count", count, int):
        if value is not None and not isinstance(value, wanted):
            raise TypeError(f"{name} must be {wanted.__name__}, not {type(value).__name__}")
    if _runtime.is_checked() and kind not in (kinds := capture.kinds()):
        raise ValueError(f"{kind!r} is no kind of finding; the kinds are {', '.join(kinds)}")
    return Expectation(kind, kernel, line, count)


def _abandons_test(error: BaseException | None) -> bool:
    """Whether it is an interruption, or a framework's way to skip or to end a test."""
    unittest = sys.modules.get("unittest")
    is_skip = unittest is not None and isinstance(error, unittest.SkipTest)
    return is_skip or not isinstance(error, Exception | None)


class Expectation:
    """The context manager that `expect` returns."""

    def __init__(self, kind: str, kernel: str | None, line: int | None, count: int | None) -> None:
        self._kind = kind
        self._kernel = kernel
        self._line = line
        self._count = count
        self._open: list[tuple[capture.Capture, list[Finding]]] = []

    def __str__(self) -> str:
        parts = ("in kernel", self._kernel), ("at line", self._line), ("with count", self._count)
        return self._kind + "".join(f" {words} {it}" for words, it in parts if it is not None)

    def _matches(self, finding: Finding) -> bool:
        return (
            finding.kind == self._kind
            and self._kernel in (None, *finding.kernel_names)
            and self._line in (None, *(at.line for at in finding.locations))
            and self._count in (None, finding.count)
        )

    def __enter__(self) -> list[Finding]:
        __tracebackhide__ = True
        if not _runtime.is_checked():  # The block's bug would do its harm, or find no device.
            raise AssertionError(f"Expected: {self}\n  Actual: {capture.NOT_CHECKING}")
        matched: list[Finding] = []
        self._open.append((capture.Capture(), matched))
        return matched

    def __exit__(
        self,
        _type: type[BaseException] | None,
        error: BaseException | None,
        _traceback: TracebackType | None,
    ) -> None:
        __tracebackhide__ = True
        block, matched = self._open.pop()
        others: list[str] = []

        def judge(finding: Finding) -> Verdict:
            if self._matches(finding):
                matched.append(finding)
                return Verdict.EXPECTED
            others.append(finding.report)
            return Verdict.UNCLAIMED

        gaps = block.end(judge)
        # Any other exception is no excuse, since a pytest.raises around the block would hide it.
        if (matched and not gaps) or _abandons_test(error):
            return
        actual = f"it could not be checked.\n{gaps}" if gaps else ""
        actual += f"it draws\n{''.join(others)}" if others else ""
        raise AssertionError(
            f"Expected: the block draws {self}\n  Actual: {actual or 'it draws no finding.'}"
        )
