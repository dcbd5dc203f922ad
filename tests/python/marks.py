"""Compares a finding's stacks with comments in the source, such as `# at: made`."""

import linecache


def marks(stack):
    """The comment on each frame's line, or for a line without one, its place."""
    found = []
    for file, line in stack:
        _, has_mark, mark = linecache.getline(file, line).rstrip().rpartition(" at: ")
        found.append(mark if has_mark else f"{file}:{line}")
    return found
