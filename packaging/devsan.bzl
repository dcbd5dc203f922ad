"""Runs CUDA tests under an installed devsan. docs/building.md shows how to load this file."""

def devsan_targets(name = "tree"):
    """Declares the installed files. Call it from the BUILD file of their repository."""
    native.filegroup(
        name = name,
        srcs = native.glob([
            "bin/sanitizer-*",
            "include/devsan/**",
            "lib/devsan/**",
            "lib/libdevsan.so",
        ]),
        visibility = ["//visibility:public"],
    )
    native.exports_files(["bin/sanitizer-cc", "bin/sanitizer-run"])

def _quote(word):
    return "'" + word.replace("'", "'\\''") + "'"

def _devsan_test(ctx):
    program = ctx.actions.declare_file(ctx.label.name + ".program")
    sources = [file.path for file in ctx.files.srcs if file.extension not in ["h", "hpp", "cuh"]]
    ctx.actions.run(
        executable = ctx.file._cc,
        arguments = [ctx.attr.compiler, "-fsanitize-device=memory", "-I."] + ctx.attr.copts +
                    sources + ["-o", program.path] + ctx.attr.linkopts,
        inputs = ctx.files.srcs + ctx.files._tree,
        outputs = [program],
        mnemonic = "DevsanCompile",
        use_default_shell_env = True,
    )

    script = ctx.actions.declare_file(ctx.label.name)
    command = [ctx.file._run.short_path] + ctx.attr.options + ["--", program.short_path]
    ctx.actions.write(
        script,
        '#!/bin/sh\nexec {} "$@"\n'.format(" ".join([_quote(word) for word in command])),
        is_executable = True,
    )
    files = [program] + ctx.files.data + ctx.files._tree
    return [DefaultInfo(executable = script, runfiles = ctx.runfiles(files))]

devsan_test = rule(
    implementation = _devsan_test,
    doc = "Builds a CUDA program with sanitizer-cc, and runs it under sanitizer-run.",
    test = True,
    attrs = {
        "compiler": attr.string(default = "nvcc", doc = "nvcc or clang++: a path, or a name on PATH."),
        "copts": attr.string_list(),
        "data": attr.label_list(allow_files = True),
        "linkopts": attr.string_list(),
        "options": attr.string_list(doc = "For sanitizer-run."),
        "srcs": attr.label_list(allow_files = True, mandatory = True, doc = "Sources and headers."),
        "_cc": attr.label(allow_single_file = True, default = "//:bin/sanitizer-cc"),
        "_run": attr.label(allow_single_file = True, default = "//:bin/sanitizer-run"),
        "_tree": attr.label(default = "//:tree"),
    },
)
