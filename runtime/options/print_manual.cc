// Prints one of the pages that derive from the table of options.

#include <cstdio>
#include <string>
#include <string_view>
#include <utility>

#include "runtime/options/manuals.h"

int main(int argc, char** argv) {
  using Page = std::pair<std::string_view, std::string (*)()>;
  for (const auto& [name, write] :
       {Page{"man", devsan::ManPage}, Page{"markdown", devsan::MarkdownPage},
        Page{"bash", devsan::BashCompletion}, Page{"zsh", devsan::ZshCompletion}}) {
    if (argc == 2 && name == argv[1]) return std::fputs(write().c_str(), stdout) < 0 ? 1 : 0;
  }
  std::fputs("usage: print_manual man|markdown|bash|zsh\n", stderr);
  return 2;
}
