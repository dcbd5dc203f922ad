// What changes in a report's words when the program is a Python script.
#pragma once

#include <cstdint>
#include <string_view>

#include "reporters/report.h"

namespace devsan::report {

enum class KernelLanguage : uint8_t { kCpp, kTriton, kNumba };

bool IsInScript(const Bug& bug);
// kCpp also for a site on the host.
KernelLanguage LanguageOf(const Bug& bug, const Site& site);
// "tensor" or "array" for a piece of a framework's pool, and else nothing.
std::string_view FrameworkNoun(const Object& object);
// Nothing if the advice for C++ fits as well.
std::string_view FixInScript(const Bug& bug);

}  // namespace devsan::report
