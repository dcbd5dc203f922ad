// Says where in its source an instruction of CPython's lies.
#pragma once

#include <cstdint>
#include <string>

#include "findings/source_frame.h"
#include "runtime/api/python/frame_layout.h"

namespace devsan::api {

struct CodePlace {
  uint64_t code;
  int64_t instruction;

  bool operator==(const CodePlace&) const = default;
};

// It needs no lock of the interpreter's or the loader's: the functions that it has found only read.
class CodePlaces {
 public:
  explicit CodePlaces(const FrameLayout& layout);

  // The line is zero for code that has no source. Before 3.11, so is the column.
  SourceFrame Describe(const CodePlace& place, bool is_outermost) const;

 private:
  std::string TextOf(uint64_t string) const;

  const FrameLayout layout_;
  const std::string command_;  // What `python -c` runs.
  int64_t (*const get_length_)(uint64_t string);
  uint32_t (*const read_character_)(uint64_t string, int64_t index);
  int (*const find_line_)(uint64_t code, int instruction);
  int (*const find_location_)(uint64_t code, int instruction, int* line, int* column, int* end_line,
                              int* end_column);
};

}  // namespace devsan::api
