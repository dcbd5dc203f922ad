// Makes bugs and remarks of one process's findings and notices, by giving their places names.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "reporters/report.h"

namespace devsan {

struct Naming {
  report::Bug ToBug(const Finding& finding) const;
  report::Remark ToRemark(const Notice& notice) const;

  uint32_t process_id = 0;
  std::optional<uint32_t> rank;
  bool uses_hip = false;
  // `kernel` is the one that the stack launches, if any.
  std::function<report::Stack(const HostStack& addresses, const std::string& kernel)> stack;
  // A frame of a kernel as reports give it, with the one name of its source file.
  std::function<SourceFrame(SourceFrame)> place;
};

}  // namespace devsan
