// Starts devsan's Python package in a CPython process. PYTHONPATH could not: `python -I` ignores
// it, and the program's own sitecustomize would have to be found and run.
#include <string>
#include <string_view>
#include <utility>

#include "runtime/api/python/cpython.h"
#include "runtime/api/python/script_stacks.h"
#include "runtime/calls/session.h"
#include "runtime/compilation/codegen_client.h"
#include "support/text.h"

namespace devsan::api {
namespace {

std::string BytesLiteral(std::string_view bytes) {
  std::string list;
  for (const unsigned char byte : bytes) Append(list, int{byte}, ',');
  return Concat("bytes([", list, "])");
}

void RunStartup() {
  const std::string folder = OwnFolder() / "devsan" / "python";
  const std::string code = Concat(
      "__import__('sys').version_info >= (3, 10) and (lambda files, folder: "
      "exec(files.SourceFileLoader('_devsan_startup', folder + '/_devsan_startup.py')"
      ".get_code('_devsan_startup'), {'__name__': '_devsan_startup', 'FOLDER': folder}))"
      "(__import__('_frozen_importlib_external'), ",
      BytesLiteral(folder),
      ".decode(__import__('sys').getfilesystemencoding(), 'surrogateescape'))");
  if (FindInPython<int(const char*, void*)>("PyRun_SimpleStringFlags")(code.c_str(), nullptr) !=
      0) {
    calls::RefuseAtStart(Concat("devsan's Python package in ", folder, " failed to start"));
  }
}

// CPython's `_inittab`.
struct BuiltInModule {
  const char* name;
  void* (*create)();
};

void* (*create_abc)() = nullptr;

// An interpreter creates _abc as it starts, once it can import files, and before any of the
// program. An audit hook that is added this early would crash `python -X dev` at exit.
[[gnu::constructor]] void WatchForPython() {
  BuiltInModule* const* table = FindInPython<BuiltInModule*>("PyImport_Inittab");
  if (table == nullptr) return;
  for (BuiltInModule* module = *table; module->name != nullptr; ++module) {
    if (std::string_view(module->name) != "_abc") continue;
    create_abc = std::exchange(module->create, [] {
      FollowScriptStacks();
      RunStartup();
      return create_abc();
    });
  }
}

}  // namespace
}  // namespace devsan::api
