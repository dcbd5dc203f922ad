"""Loads the plugin into each pytest under sanitizer-run, although nothing is installed."""

from typing import Any


def adapt(config: Any) -> None:
    """Takes _pytest.config. PYTEST_PLUGINS would also reach children that cannot import devsan."""
    config.default_plugins = (*config.default_plugins, "devsan._testing.hooks")
