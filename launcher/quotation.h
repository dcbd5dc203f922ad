// Finds a kernel's source in the script that has it as a string.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "findings/source_frame.h"

namespace devsan {

class Quotation {
 public:
  // Nothing unless `script` has all lines of `source` in a row, apart from their indentation.
  static std::optional<Quotation> Find(std::string_view source, const std::string& script_file,
                                       std::string_view script);

  // Moves a place in the source to the same place in the script.
  void Relocate(SourceFrame& frame) const;

 private:
  std::string script_file_;
  int64_t line_shift_ = 0;
  std::vector<int64_t> column_shifts_;  // For each line of the source.
};

}  // namespace devsan
