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

    # For --run_under.
    native.sh_binary(
        name = "sanitizer-run",
        srcs = ["bin/sanitizer-run"],
        data = [name],
        visibility = ["//visibility:public"],
    )

def _quote(word):
    return "'" + word.replace("'", "'\\''") + "'"

def _compile_options(context):
    folders = context.quote_includes.to_list() + context.includes.to_list()
    options = ["-I" + folder for folder in folders]
    for folder in context.system_includes.to_list() + context.external_includes.to_list():
        options += ["-isystem", folder]
    return options + ["-D" + macro for macro in context.defines.to_list()]

def _libraries(context, is_nvcc):
    """Returns the archives of the dependencies, and the options that link them."""
    archives = []
    options = []
    for linker_input in context.linker_inputs.to_list():
        for library in linker_input.libraries:
            archive = library.pic_static_library or library.static_library
            if not archive:
                fail("devsan_test links only static libraries, and {} has none; name it in linkopts"
                    .format(linker_input.owner))
            archives.append(archive)
            if library.alwayslink:
                whole = "--whole-archive,{},--no-whole-archive".format(archive.path)
                options.append(("-Xlinker=" if is_nvcc else "-Wl,") + whole)
            else:
                options.append(archive.path)
        for option in linker_input.user_link_flags:
            # nvcc knows few of the host compiler's options, and splits those it passes on at commas.
            plain = not is_nvcc or option.startswith(("-l", "-L"))
            options += [option] if plain else ["-Xcompiler", option.replace(",", "\\,")]
    return archives, options

def _devsan_test(ctx):
    deps = cc_common.merge_cc_infos(cc_infos = [dep[CcInfo] for dep in ctx.attr.deps])
    archives, link_options = _libraries(deps.linking_context, ctx.attr.compiler.endswith("nvcc"))
    program = ctx.actions.declare_file(ctx.label.name + ".program")
    sources = [file.path for file in ctx.files.srcs if file.extension not in ["h", "hpp", "cuh"]]
    ctx.actions.run(
        executable = ctx.file._cc,
        arguments = [ctx.attr.compiler, "-fsanitize-device=memory", "-I."] +
                    _compile_options(deps.compilation_context) + ctx.attr.copts + sources +
                    ["-o", program.path] + link_options + ctx.attr.linkopts,
        inputs = depset(
            ctx.files.srcs + ctx.files._tree + archives,
            transitive = [deps.compilation_context.headers],
        ),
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
        "deps": attr.label_list(providers = [CcInfo], doc = "Host libraries, such as GoogleTest."),
        "linkopts": attr.string_list(),
        "options": attr.string_list(doc = "For sanitizer-run."),
        "srcs": attr.label_list(allow_files = True, mandatory = True, doc = "Sources and headers."),
        "_cc": attr.label(allow_single_file = True, default = "//:bin/sanitizer-cc"),
        "_run": attr.label(allow_single_file = True, default = "//:bin/sanitizer-run"),
        "_tree": attr.label(default = "//:tree"),
    },
)
