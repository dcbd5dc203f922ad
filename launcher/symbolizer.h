// Turns a process's return addresses into the frames that the user wrote.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "launcher/script.h"
#include "reporters/report.h"
#include "runtime/companion/protocol.h"

namespace llvm::symbolize {
class LLVMSymbolizer;
}

namespace devsan {

class Symbolizer {
 public:
  Symbolizer();
  ~Symbolizer();

  // Leaves out the runtime's frames, the compiler's stubs for launching `kernel`, and the C
  // library's start-up; below a script, also the frames of its frameworks. `objects` lists the
  // newest last.
  report::Stack Symbolize(const HostStack& addresses,
                          const std::vector<companion::LoadedObject>& objects, const Script& script,
                          const std::string& kernel);

  // Without links, . and .. in it, so that one file has one name.
  const std::string& NormalPath(const std::string& path);

 private:
  const report::Stack& FramesAt(const std::string& module, uint64_t offset);

  std::unique_ptr<llvm::symbolize::LLVMSymbolizer> llvm_;  // Made when it is first needed.
  std::map<std::pair<std::string, uint64_t>, report::Stack> known_;
  std::map<std::string, std::string> normal_paths_;
};

}  // namespace devsan
