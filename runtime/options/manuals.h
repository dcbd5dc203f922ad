// The table of options, written out for people and for shells.
#pragma once

#include <string>

namespace devsan {

std::string HelpText();
std::string ManPage();
std::string MarkdownPage();  // docs/options.md
std::string BashCompletion();
std::string ZshCompletion();

}  // namespace devsan
