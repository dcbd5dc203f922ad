#include "launcher/filters/suppressions.h"

#include <llvm/ADT/StringRef.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <utility>

#include "findings/vocabulary.h"
#include "launcher/filters/pattern.h"
#include "launcher/filters/text_file.h"
#include "reporters/stacks.h"
#include "reporters/wording/escaping.h"
#include "runtime/options/parser.h"
#include "support/text.h"

namespace devsan {
namespace {

using report::Bug;
using report::Frame;

bool MatchesFile(const Pattern& pattern, const Frame& frame) {
  return (!frame.file.empty() && pattern(frame.file)) ||
         (!frame.module.empty() && !report::IsScriptFrame(frame) && pattern(frame.module));
}

// The frames of the sites that take part, which leaves out the launch.
bool AnyFrameAtFault(const Bug& bug, const std::function<bool(const Frame&)>& matches) {
  return std::ranges::any_of(report::BlamedStack(bug), matches) ||
         std::ranges::any_of(bug.sites, [&](const report::Site& site) {
           return std::ranges::any_of(site.stack, matches);
         });
}

bool InKernel(const Pattern& pattern, const Bug& bug) {
  return MatchesAnyForm(pattern, bug.kernel) ||
         std::ranges::any_of(bug.sites, [&](const report::Site& site) {
           return MatchesAnyForm(pattern, site.kernel);
         });
}

bool InFunction(const Pattern& pattern, const Bug& bug) {
  return MatchesAnyForm(pattern, bug.call) || AnyFrameAtFault(bug, [&](const Frame& frame) {
           return MatchesAnyForm(pattern, frame.function);
         });
}

bool InFile(const Pattern& pattern, const Bug& bug) {
  return AnyFrameAtFault(bug, [&](const Frame& frame) { return MatchesFile(pattern, frame); });
}

bool UnderCaller(const Pattern& pattern, const Bug& bug) {
  return std::ranges::any_of(bug.host_stack, [&](const Frame& frame) {
    return MatchesAnyForm(pattern, frame.function) || MatchesFile(pattern, frame);
  });
}

// With the empty text, so that * also matches a bug that has no name at all.
bool Anywhere(const Pattern& pattern, const Bug& bug) {
  return pattern("") || InKernel(pattern, bug) || InFunction(pattern, bug) || InFile(pattern, bug);
}

struct Field {
  std::string_view name;
  bool (*matches)(const Pattern&, const Bug&);
};

constexpr std::array<Field, 6> kFields = {{{"kernel", InKernel},
                                           {"function", InFunction},
                                           {"fun", InFunction},
                                           {"file", InFile},
                                           {"src", InFile},
                                           {"caller", UnderCaller}}};

// What comes before the next colon, unless that colon is part of a C++ name.
std::optional<std::string_view> NextWord(std::string_view text) {
  const size_t colon = text.find(':');
  if (colon == std::string_view::npos || text.substr(colon).starts_with("::")) return std::nullopt;
  return Trim(text.substr(0, colon));
}

std::string_view AfterWord(std::string_view text) { return Trim(text.substr(text.find(':') + 1)); }

const Field* FindField(std::optional<std::string_view> word) {
  const auto* field = std::ranges::find(kFields, word.value_or(""), &Field::name);
  return field == kFields.end() ? nullptr : field;
}

Error UnknownKind(const ListLine& line, std::string_view word) {
  std::vector<std::string> names;
  for (const FindingKind kind : AllOf<FindingKind>()) names.emplace_back(NameOf(kind));
  const std::string kinds = Join(names, ", ");
  for (const Field& field : kFields) names.emplace_back(field.name);
  const std::string suggestion = Suggestion(word, names);
  return BadInput(line.origin, "'", word, "' is not a kind of finding",
                  suggestion.empty() ? "; the kinds are " + kinds : suggestion);
}

// Takes :NUMBER off the end of `text`.
std::optional<uint32_t> TakeNumber(std::string_view& text) {
  const size_t colon = text.rfind(':');
  uint32_t number = 0;
  if (colon == std::string_view::npos ||
      llvm::StringRef(Trim(text.substr(colon + 1))).getAsInteger(10, number))
    return std::nullopt;
  text = Trim(text.substr(0, colon));
  return number;
}

struct Place {
  Pattern file;
  uint32_t line;

  bool operator()(const Frame& frame) const { return frame.line == line && file("/" + frame.file); }
};

// FILE:LINE, perhaps with the column that a report gives too. FILE is the end of a path.
std::optional<Place> ParsePlace(std::string_view text) {
  if (text.ends_with(':')) text.remove_suffix(1);
  const std::optional<uint32_t> last = TakeNumber(text);
  if (!last) return std::nullopt;
  const uint32_t line = TakeNumber(text).value_or(*last);
  if (text.find(':') != std::string_view::npos ||
      text.find_first_of("./") == std::string_view::npos)
    return std::nullopt;
  llvm::StringRef file = text;
  file.consume_front("^");
  file.consume_front("./");
  file.consume_back("$");
  return Place{WildcardPattern(Concat("*/", file.ltrim('/').str())), line};
}

Suppression AtPlace(const ListLine& line, std::optional<FindingKind> kind, const Place& place,
                    bool of_caller) {
  return {line.text, line.origin, [=](const Bug& bug) {
            return kind.value_or(bug.kind) == bug.kind &&
                   (of_caller ? std::ranges::any_of(bug.host_stack, place)
                              : AnyFrameAtFault(bug, place));
          }};
}

Result<Suppression> ParseLine(const ListLine& line) {
  std::string_view rest = line.text;
  if (const std::optional<Place> place = ParsePlace(rest))
    return AtPlace(line, std::nullopt, *place, /*of_caller=*/false);
  const std::optional<std::string_view> first = NextWord(rest);
  if (!first) {
    return BadInput(
        line.origin, "'", rest,
        "' is not a suppression; write KIND:PATTERN, such as data-race:my_kernel or leak:*");
  }
  std::optional<FindingKind> kind;
  if (FindField(first) == nullptr) {
    // ThreadSanitizer's name for it.
    kind = *first == "race" ? FindingKind::kDataRace : FromName<FindingKind>(*first);
    if (!kind && *first != "*") return UnknownKind(line, *first);
    rest = AfterWord(rest);
  }
  const std::optional<std::string_view> word = NextWord(rest);
  const Field* field = FindField(word);
  if (field != nullptr) {
    rest = AfterWord(rest);
  } else if (word &&
             word->find_first_not_of("abcdefghijklmnopqrstuvwxyz") == std::string_view::npos) {
    return BadInput(line.origin, "'", *word, "' is not one of kernel, function, file and caller");
  }
  if (rest.empty()) return BadInput(line.origin, "the pattern is missing; * matches everything");
  const bool of_caller = field != nullptr && field->matches == UnderCaller;
  if (const std::optional<Place> place = ParsePlace(rest);
      place && (field == nullptr || field->matches == InFile || of_caller))
    return AtPlace(line, kind, *place, of_caller);
  return Suppression{line.text, line.origin,
                     [kind, pattern = SanitizerPattern(rest),
                      matches = field == nullptr ? Anywhere : field->matches](const Bug& bug) {
                       return kind.value_or(bug.kind) == bug.kind && matches(pattern, bug);
                     }};
}

// Whatever the format cannot spell becomes a wildcard.
std::string Literal(std::string_view name) {
  std::string pattern(name);
  std::ranges::replace_if(
      pattern, [](unsigned char letter) { return letter < ' ' || letter == '#'; }, '*');
  return pattern;
}

std::string NamePattern(const std::string& mangled) {
  return Concat('^', Literal(Demangle(mangled, DemangleMode::kSimple)), '$');
}

std::string RuleFor(const Bug& bug) {
  const std::string kind = Concat(NameOf(bug.kind), ':');
  const Frame* frame = report::BlamedFrame(report::BlamedStack(bug));
  const bool has_function = frame != nullptr && !frame->function.empty();
  if (!bug.kernel.empty()) return Concat(kind, "kernel:", NamePattern(bug.kernel));
  if (has_function && report::IsScriptFrame(*frame) && frame->function.starts_with('<')) {
    // Every script has a <module>, and any may have a <lambda>.
    return Concat(kind, "file:", frame->file.starts_with('/') ? "/" : "^",
                  Literal(report::BaseName(frame->file)), '$');
  }
  if (has_function) return Concat(kind, "function:", NamePattern(frame->function));
  if (frame != nullptr && !frame->module.empty())
    return Concat(kind, "file:/", Literal(report::BaseName(frame->module)), '$');
  return kind + "*";
}

}  // namespace

Result<std::vector<Suppression>> ParseSuppressions(std::string_view text, const std::string& path) {
  std::vector<Suppression> suppressions;
  for (const ListLine& line : ListLines(text, path)) {
    Result<Suppression> suppression = ParseLine(line);
    if (!suppression) return suppression.error();
    suppressions.push_back(std::move(*suppression));
  }
  return suppressions;
}

std::string GenerateSuppressions(const report::Report& report, const report::Style& style) {
  std::map<std::string, std::string> comments_of_rule;
  // The rules in use stay, so that the new file can replace the old one.
  for (const report::SuppressionUse& use : report.summary.suppressions) {
    if (use.count != 0 && !use.rule.starts_with('<')) comments_of_rule[use.rule];
  }
  for (const Bug& bug : report.bugs) {
    std::string& comments = comments_of_rule[RuleFor(bug)];
    if (const Frame* frame = report::BlamedFrame(report::BlamedStack(bug))) {
      Append(comments, "# ", report::Printable(report::DisplayFrame(*frame, style)), '\n');
    }
  }
  std::string text = "# Suppressions for devsan: sanitizer-run --suppressions FILE\n";
  for (const auto& [rule, comments] : comments_of_rule) Append(text, '\n', comments, rule, '\n');
  return text;
}

}  // namespace devsan
