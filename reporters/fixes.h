// The likely fix for each kind and cause of bug.
#pragma once

#include <string>

#include "reporters/report.h"

namespace devsan::report {

std::string LikelyFix(const Bug& bug);

}  // namespace devsan::report
