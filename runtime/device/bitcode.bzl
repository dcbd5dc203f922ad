"""Compiles freestanding C++ to LLVM bitcode, and embeds that in a library."""

# `$$` is Bazel's escape. The assembler's .incbin spares us a generated array.
_EMBED = """
cat > $@ <<EOF
#include <string_view>
asm(R"(.section .rodata
.balign 16
{symbol}_begin: .incbin "$<"
{symbol}_end:
.previous)");
// $$(sha256sum < $<)
extern "C" __attribute__((visibility("hidden"))) const char {symbol}_begin[], {symbol}_end[];
namespace devsan {{
std::string_view {symbol}() {{ return {{{symbol}_begin, {symbol}_end}}; }}
}}
EOF
"""

def embedded_bitcode(name, bitcode, symbol, **kwargs):
    """Defines `std::string_view devsan::<symbol>()`, which gives the file `bitcode`."""
    native.genrule(
        name = name + "_source",
        srcs = [bitcode],
        outs = [name + "_embedded.cc"],
        cmd = _EMBED.format(symbol = symbol),
    )
    native.cc_library(
        name = name,
        srcs = [name + "_embedded.cc"],
        textual_hdrs = [bitcode],
        **kwargs
    )

def bitcode_library(name, src, symbol, hdrs = [], triple = "x86_64-unknown-linux-gnu", copts = [], **kwargs):
    """Defines `std::string_view devsan::<symbol>()`, which gives the bitcode of `src`.

    Args:
      name: the cc_library.
      src: the one source file.
      symbol: the function's name. The caller declares it.
      hdrs: every file that `src` includes, but for the compiler's own.
      triple: the target.
      copts: more compiler flags.
      **kwargs: passed to the cc_library.
    """
    native.genrule(
        name = name + "_bitcode",
        srcs = [src] + hdrs,
        outs = [name + ".bc"],
        cmd = " ".join([
            "$(location @toolchain//:bin/clang++) --no-default-config --target=" + triple,
            "-std=c++20 -O2 -ffreestanding -nostdlibinc -fno-exceptions -fno-rtti -fPIC",
            "-fno-strict-aliasing -Wall -Wextra -Werror -I. -emit-llvm -c",
        ] + copts + ["$(location %s) -o $@" % src]),
        tools = ["@toolchain//:bin/clang++"],
    )
    embedded_bitcode(name, name + ".bc", symbol, **kwargs)
