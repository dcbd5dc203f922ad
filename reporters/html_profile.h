// The part of the HTML report that follows the findings: advice, and the run's totals.
#pragma once

#include <string>
#include <string_view>

#include "reporters/profile.h"

namespace devsan::report {

std::string ProfileAsHtml(const Profile& profile, const Style& style);

// `text` is escaped. `tag` may have attributes.
std::string Element(std::string_view tag, std::string_view text);
std::string StackAsHtml(const Stack& stack, const Style& style);

}  // namespace devsan::report
