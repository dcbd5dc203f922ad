// The Python script of one process, as far as its host stacks have shown it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "launcher/quotation.h"
#include "reporters/report.h"

namespace devsan {

class Script {
 public:
  // `normal_path` is the one name of the frame's file.
  void Add(const SourceFrame& frame, const std::string& normal_path);

  // The user's frames among `words`. If there are none, the framework's are better than nothing.
  report::Stack FramesOf(const HostStack& words) const;

  // Moves a kernel's frame into the script, if that has the kernel's source as a string.
  void Relocate(SourceFrame& frame);

 private:
  struct KnownFrame {
    report::Frame frame;
    bool is_framework;
    bool is_runner;
  };

  std::optional<Quotation> FindQuotation(const std::string& kept_file) const;

  std::vector<KnownFrame> frames_;
  std::map<std::string, std::optional<Quotation>> quotations_;  // By the file that keeps each.
};

}  // namespace devsan
