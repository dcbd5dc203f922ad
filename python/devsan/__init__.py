"""A memory and race sanitizer for GPU kernels.

PYTEST_DONT_REWRITE, since this is imported before pytest could rewrite it.
"""

from devsan._testing.assertions import expect, findings
from devsan._testing.capture import Finding, Location

__all__ = ["Finding", "Location", "expect", "findings"]
