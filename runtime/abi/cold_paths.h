// How a GPU's back end learns what a kernel would need if it never had to report.
#pragma once

#include <string_view>

namespace devsan::abi {

// This comment starts each path of instrumented PTX that a correct program rarely takes.
inline constexpr std::string_view kColdPathComment = "// cold path";

}  // namespace devsan::abi
