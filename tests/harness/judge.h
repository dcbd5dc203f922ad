// Compares one run of a case with what is expected of it.
#pragma once

#include <string>

#include "tests/harness/expectation.h"

namespace devsan::test {

struct Outcome {
  int status = 0;  // Of sanitizer-run.
  std::string output;
  std::string errors;
  std::string json;
};

// Says what is wrong; empty if nothing is. Lines count only in the file named `source_name`.
std::string Judge(const Expectation& expectation, const Outcome& outcome,
                  const std::string& source_name);

}  // namespace devsan::test
