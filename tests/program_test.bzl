"""Tests that run a whole CUDA program's cases; see docs/testing.md."""

load("//tools:device_program.bzl", "DEFAULT_ROUTES", "device_program")

def cases_test(name, programs, data, args = [], tags = [], **kwargs):
    """Runs the cases of `programs`, with `args` for the runner. `data` holds their sources."""
    native.sh_test(
        name = name,
        srcs = ["//tests/harness:run-cases"],
        args = ["--sanitizer-run=tree/bin/sanitizer-run", "--verbose"] + args +
               ["$(rootpath {})".format(program) for program in programs],
        data = programs + data + ["//:tree"],
        tags = ["cpu:2"] + tags,
        **kwargs
    )

def program_test(name, routes = DEFAULT_ROUTES, hdrs = [], copts = [], linkopts = []):
    """Builds NAME.cu as NAME.ROUTE for each route, and runs all its cases as NAME_test.

    The target NAME_files holds the programs and their source, and NAME_objects their object files.

    Args:
      name: the family of cases.
      routes: see device_program.
      hdrs: what it includes besides the harness.
      copts: more options for compiling.
      linkopts: more options for linking.
    """
    source = name + ".cu"
    programs = [name + "." + route for route in routes]
    for program, route in zip(programs, routes):
        device_program(
            name = program,
            src = source,
            route = route,
            hdrs = hdrs + ["//tests/harness:case.h"],
            copts = copts,
            linkopts = linkopts,
        )
    native.filegroup(
        name = name + "_files",
        srcs = programs + [source],
        visibility = ["//visibility:public"],
    )
    native.filegroup(
        name = name + "_objects",
        srcs = [source] + [program + ".o" for program in programs],
        visibility = ["//tests/endurance:__pkg__"],
    )
    cases_test(name = name + "_test", programs = programs, data = [source])
