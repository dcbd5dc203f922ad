"""The plugin for pytest: `-p devsan.pytest_plugin`, or a pytest11 entry point named devsan.

It only names the hooks, so that pytest loads them once, by whichever routes it gets here.
PYTEST_DONT_REWRITE
"""

pytest_plugins = ["devsan._testing.hooks"]
