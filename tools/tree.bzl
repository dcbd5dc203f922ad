"""Lays files out as they are installed."""

def _tree(ctx):
    copies = []
    for target, place in ctx.attr.files.items():
        for file in target.files.to_list():
            path = place + file.basename if place.endswith("/") else place
            if place.endswith("/**"):
                path = place.removesuffix("**") + file.short_path.removeprefix(target.label.package + "/")
            copy = ctx.actions.declare_file(ctx.label.name + "/" + path)

            # Copies, not links: each part finds the others from its own real path.
            ctx.actions.run_shell(
                inputs = [file],
                outputs = [copy],
                command = 'cp "$1" "$2"',
                arguments = [file.path, copy.path],
                execution_requirements = {"no-cache": "1"},
                mnemonic = "Copy",
            )
            copies.append(copy)
    return [DefaultInfo(files = depset(copies), runfiles = ctx.runfiles(copies))]

tree = rule(
    implementation = _tree,
    doc = "Makes a folder with the target's name.",
    attrs = {
        "files": attr.label_keyed_string_dict(
            allow_files = True,
            doc = "The path of each in the tree, or its folder if that ends in a slash. " +
                  "With /** at the end, files keep their paths within their package.",
        ),
    },
)
