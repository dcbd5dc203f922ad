#include "launcher/quotation.h"

#include <algorithm>
#include <cstddef>

#include "support/text.h"

namespace devsan {
namespace {

bool IsQuote(char letter) { return letter == '"' || letter == '\''; }

// How far to the right `line` stands in `script_line`. It must be all that the string has there,
// or a kernel would be found in a variant of itself that has more.
std::optional<int64_t> ShiftOf(std::string_view line, std::string_view script_line) {
  const std::string_view text = Trim(line);
  if (text.empty()) return Trim(script_line).empty() ? std::optional<int64_t>(0) : std::nullopt;
  const size_t at = script_line.find(text);
  if (at == std::string_view::npos) return std::nullopt;
  const std::string_view before = Trim(script_line.substr(0, at));
  const std::string_view after = Trim(script_line.substr(at + text.size()));
  if ((!before.empty() && !IsQuote(before.back())) || (!after.empty() && !IsQuote(after.front())))
    return std::nullopt;
  return static_cast<int64_t>(at) - (text.data() - line.data());
}

}  // namespace

std::optional<Quotation> Quotation::Find(std::string_view source, const std::string& script_file,
                                         std::string_view script) {
  std::vector<std::string_view> lines = Split(source, '\n');
  const auto is_blank = [](std::string_view line) { return Trim(line).empty(); };
  // The lines with the string's quotes may have none of its text.
  while (!lines.empty() && is_blank(lines.back())) lines.pop_back();
  const size_t first = std::ranges::find_if_not(lines, is_blank) - lines.begin();
  const std::vector<std::string_view> script_lines = Split(script, '\n');
  Quotation found;
  found.script_file_ = script_file;
  found.column_shifts_.resize(lines.size());
  const auto starts_at = [&](size_t start) {
    for (size_t i = first; i < lines.size(); ++i) {
      const std::optional<int64_t> shift = ShiftOf(lines[i], script_lines[start + i - first]);
      if (!shift) return false;
      found.column_shifts_[i] = *shift;
    }
    found.line_shift_ = static_cast<int64_t>(start - first);
    return true;
  };
  for (size_t start = 0; !lines.empty() && start + lines.size() - first <= script_lines.size();
       ++start) {
    if (starts_at(start)) return found;
  }
  return std::nullopt;
}

void Quotation::Relocate(SourceFrame& frame) const {
  frame.file = script_file_;
  if (frame.line == 0) return;
  if (frame.column != 0 && frame.line <= column_shifts_.size())
    frame.column = std::max<int64_t>(1, frame.column + column_shifts_[frame.line - 1]);
  frame.line = std::max<int64_t>(1, frame.line + line_shift_);
}

}  // namespace devsan
