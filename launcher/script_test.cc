#include "launcher/script.h"

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "launcher/quotation.h"
#include "reporters/frameworks.h"
#include "runtime/companion/protocol.h"
#include "support/text.h"

namespace devsan {
namespace {

constexpr char kPackages[] = "/venv/lib/python3.12/site-packages/";

// `files` lists the innermost first.
report::Stack StackThrough(const std::vector<std::string>& files) {
  Script script;
  HostStack words = {0x1000};
  for (const std::string& file : files) {
    words.push_back(companion::ScriptFrames::kFirstWord + words.size() - 1);
    script.Add({"f", file, 3, 1}, file);
  }
  words.push_back(UINT64_MAX);  // One that was never sent.
  return script.FramesOf(words);
}

std::string Shown(const std::vector<std::string>& files) {
  std::string text;
  for (const report::Frame& frame : StackThrough(files)) Append(text, frame.file, ' ');
  return ReplaceAll(text, kPackages, "");
}

std::string In(const char* file) { return Concat(kPackages, file); }

TEST(Script, KeepsTheUsersFilesAndOtherPackages) {
  EXPECT_EQ(Shown({"/opt/lib/devsan/python/devsan/_torch/operators.py", In("triton/runtime/jit.py"),
                   In("liger_kernel/ops/rope.py"), In("torch/nn/modules/module.py"),
                   "/src/cuda/triton/torch.py", "/usr/lib/python3.12/threading.py"}),
            "liger_kernel/ops/rope.py /src/cuda/triton/torch.py ");
}

TEST(Script, LeavesOutWhatTorchCompileGenerates) {
  const std::string wrapper = Concat("/any/ab/cab", std::string(49, 'x'), ".py");
  const report::Stack stack = StackThrough(
      {"<string>", In("torch/_inductor/runtime/triton_heuristics.py"), wrapper, "/src/a.py"});
  ASSERT_EQ(stack.size(), 1);
  EXPECT_EQ(stack[0].module, report::kTritonCallerModule);
  EXPECT_EQ(Shown({"<string>", "/src/a.py"}), "<string> /src/a.py ");
}

TEST(Script, EndsAtTheTestRunner) {
  EXPECT_EQ(Shown({"/src/test_a.py", In("_pytest/python.py"), In("pluggy/_callers.py"),
                   "/venv/bin/pytest"}),
            "/src/test_a.py ");
}

TEST(Script, KeepsTheFrameworkIfThereIsNothingElse) {
  EXPECT_EQ(Shown({In("torch/_tensor.py"), "<frozen runpy>"}), "torch/_tensor.py <frozen runpy> ");
}

std::string PlaceIn(const char* script, const char* source, uint32_t line, uint32_t column) {
  const std::optional<Quotation> found = Quotation::Find(source, "a.py", script);
  if (!found) return "none";
  SourceFrame frame{.line = line, .column = column};
  found->Relocate(frame);
  return Concat(frame.file, ':', frame.line, ':', frame.column);
}

TEST(Quotation, ShiftsLinesAndColumns) {
  constexpr char kScript[] = "x = 1\nk = f(r'''\n    void k() {\n\n      a[0] = 1;\n    }\n''')";
  EXPECT_EQ(PlaceIn(kScript, "\n    void k() {\n\n      a[0] = 1;\n    }\n", 4, 7), "a.py:5:7");
  EXPECT_EQ(PlaceIn(kScript, "void k() {\n\n  a[0] = 1;\n}", 3, 3), "a.py:5:7");
  EXPECT_EQ(PlaceIn("\nk = f('void k() { a[0] = 1; }')", "void k() { a[0] = 1; }", 1, 12),
            "a.py:2:19");
}

TEST(Quotation, TellsVariantsApart) {
  constexpr char kScript[] = "'''{\nif (i) a = 1;\n}'''\n'''{\na = 1;\n}'''";
  EXPECT_EQ(PlaceIn(kScript, "{\na = 1;\n}", 2, 1), "a.py:5:1");
  EXPECT_EQ(PlaceIn(kScript, "{\na = 2;\n}", 2, 1), "none");
  EXPECT_EQ(PlaceIn(kScript, " \n", 1, 1), "none");
  EXPECT_EQ(PlaceIn("", "a = 1;", 1, 1), "none");
}

}  // namespace
}  // namespace devsan
