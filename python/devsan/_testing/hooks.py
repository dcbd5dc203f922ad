"""The hooks that start the plugin: its option, the run under sanitizer-run, and the listener.

PYTEST_DONT_REWRITE
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from devsan import _runtime
from devsan._testing.listener import Listener, Wrapper


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("devsan").addoption(
        "--devsan",
        action="store_true",
        help="run the tests under sanitizer-run, which takes its options from DEVSAN_OPTIONS",
    )


def _needs_rerun(options: object) -> bool:
    return getattr(options, "devsan", False) and not _runtime.is_checked()


def _under_sanitizer_run(python_arguments: list[str]) -> list[str]:
    if "DEVSAN_COMPANION_1" in os.environ:  # Running again would not end.
        raise pytest.UsageError(f"devsan's runtime could not be loaded into {sys.executable}")
    # This file is in PREFIX/lib/devsan/python/devsan/_testing, unless it was copied from there.
    beside = [folder / "bin" for folder in Path(__file__).resolve().parents[5:6]]
    folders = [*beside, Path(sys.executable).parent, *os.get_exec_path()]
    launcher = shutil.which("sanitizer-run", path=os.pathsep.join(map(str, folders)))
    if launcher is None:
        raise pytest.UsageError("--devsan needs sanitizer-run on PATH")
    return [launcher, sys.executable, *python_arguments]


# As a wrapper, this comes before pytest redirects the output and imports any conftest.py.
@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Wrapper:
    program = Path(sys.argv[0])
    is_command = program.name in ("pytest", "py.test") or program.match("pytest/__main__.py")
    if is_command and _needs_rerun(early_config.known_args_namespace):
        command = _under_sanitizer_run(sys.orig_argv[1:])
        os.execv(command[0], command)
    yield


# For a caller of pytest.main(), which must get its answer, and a plugin that a conftest.py loads.
@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> int | None:
    if not _needs_rerun(config.option):
        return None
    invocation = config.invocation_params
    if invocation.plugins:
        raise pytest.UsageError(
            "--devsan cannot take the plugins that pytest.main() was given to another process; "
            "run this program under sanitizer-run"
        )
    command = _under_sanitizer_run(["-m", "pytest", *map(os.fspath, invocation.args)])
    return subprocess.call(command, cwd=invocation.dir)


def pytest_configure(config: pytest.Config) -> None:
    plugins = config.pluginmanager
    is_off = plugins.is_blocked("devsan") or plugins.is_blocked("devsan.pytest_plugin")
    if _runtime.is_checked() and not is_off:
        plugins.register(Listener(), "devsan-listener")
