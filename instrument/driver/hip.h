// sanitizer-cc's part for HIP. Like rewrite.h, it touches no file.
#pragma once

#include <filesystem>

#include "instrument/driver/rewrite.h"

namespace devsan::driver {

struct HipHeaders {
  std::filesystem::path root;  // It holds include/hip.
  int major_version = 0;
};

// Whether a command of clang's, or of hipcc's, compiles or links device code.
bool HasHipCode(const Arguments& arguments, bool is_hipcc);

// For what only calls the HIP runtime too.
void AdaptToHipVersion(Arguments& arguments, const HipHeaders& headers);

Failure RewriteForHip(Arguments& arguments, const Setting& setting, const HipHeaders& headers);

}  // namespace devsan::driver
