#include "tests/harness/judge.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/JSON.h>
#include <llvm/Support/raw_ostream.h>

#include <algorithm>

namespace devsan::test {
namespace {

using llvm::json::Value;

// `path` is such as "accesses.0.size".
const Value* Find(const Value& root, llvm::StringRef path) {
  const Value* value = &root;
  for (const llvm::StringRef step : llvm::split(path, '.')) {
    size_t index = 0;
    if (const llvm::json::Object* object = value->getAsObject()) {
      value = object->get(step);
    } else if (const llvm::json::Array* array = value->getAsArray();
               array != nullptr && !step.getAsInteger(10, index) && index < array->size()) {
      value = &(*array)[index];
    } else {
      value = nullptr;
    }
    if (value == nullptr) break;
  }
  return value;
}

std::string TextAt(const Value& root, llvm::StringRef path) {
  const Value* value = Find(root, path);
  if (value == nullptr) return "";
  if (const std::optional<llvm::StringRef> string = value->getAsString()) return string->str();
  std::string text;
  llvm::raw_string_ostream(text) << *value;
  return text;
}

const llvm::json::Array& ListAt(const Value& root, llvm::StringRef path) {
  static const llvm::json::Array kEmpty;
  const Value* value = Find(root, path);
  return value != nullptr && value->getAsArray() != nullptr ? *value->getAsArray() : kEmpty;
}

std::vector<int> LinesAt(const Value& root, llvm::StringRef stack, const std::string& source_name) {
  std::vector<int> lines;
  for (const Value& frame : ListAt(root, stack)) {
    int line = 0;
    if (("/" + TextAt(frame, "file")).ends_with("/" + source_name) &&
        llvm::to_integer(TextAt(frame, "line"), line)) {
      lines.push_back(line);
    }
  }
  return lines;
}

bool Matches(const ExpectedFinding& expected, const Value& finding) {
  return TextAt(finding, "kind") == expected.kind &&
         TextAt(finding, "severity") == expected.severity &&
         std::ranges::all_of(expected.fields, [&](const auto& field) {
           return TextAt(finding, field.first) == field.second;
         });
}

std::string JudgeKinds(const Expectation& expectation, const llvm::json::Array& findings) {
  std::vector<int> matches(expectation.findings.size());
  for (const Value& finding : findings) {
    size_t i = 0;
    for (; i < matches.size(); ++i) {
      const ExpectedFinding& expected = expectation.findings[i];
      if (Matches(expected, finding) && (matches[i] == 0 || expected.repeats)) break;
    }
    if (i == matches.size()) {
      return "unexpected " + TextAt(finding, "kind") + " " + TextAt(finding, "severity") + ": " +
             TextAt(finding, "message");
    }
    ++matches[i];
  }
  for (size_t i = 0; i < matches.size(); ++i) {
    const ExpectedFinding& expected = expectation.findings[i];
    if (matches[i] == 0) return "missed " + expected.kind + " " + expected.severity;
  }
  return "";
}

std::string JudgeLines(const Expectation& expectation, const llvm::json::Array& findings,
                       const std::string& source_name) {
  std::set<int> missed = expectation.blamed_lines;
  const auto is_marked = [&](int line) {
    return expectation.blamed_lines.contains(line) || expectation.possible_lines.contains(line);
  };
  for (const Value& finding : findings) {
    for (const int line : LinesAt(finding, "host_stack", source_name)) missed.erase(line);
    for (const Value& access : ListAt(finding, "accesses")) {
      std::vector<int> lines = LinesAt(access, "stack", source_name);
      // Where an unwritten value ends up is a hint; the blame is on the read.
      if (!lines.empty() && TextAt(access, "type") != "use" &&
          std::ranges::none_of(lines, is_marked)) {
        return TextAt(finding, "kind") + " wrongly blames line " + std::to_string(lines.front());
      }
      llvm::append_range(lines, LinesAt(access, "host_stack", source_name));
      for (const int line : lines) missed.erase(line);
    }
  }
  return missed.empty() ? "" : "nothing blames line " + std::to_string(*missed.begin());
}

std::string JudgeRun(const Expectation& expectation, const Outcome& outcome, const Value& report) {
  for (const char* gap : {"summary.unchecked_launches", "summary.lost_records"}) {
    if (TextAt(report, gap) != "0") return std::string(gap) + " is " + TextAt(report, gap);
  }
  const bool has_errors = std::ranges::any_of(
      expectation.findings, [](const ExpectedFinding& one) { return one.severity == "error"; });
  if (outcome.status != (has_errors ? 1 : 0)) return "status " + std::to_string(outcome.status);

  const std::string output = "\n" + outcome.output;
  for (const std::string& line : expectation.printed) {
    if (output.find("\n" + line + "\n") == std::string::npos) return "did not print: " + line;
  }
  if (expectation.crashes || output.ends_with("\nOK\n")) return "";
  if (!output.ends_with("\nWRONG\n")) return "the program did not reach its end";
  return expectation.right_result ? "wrong result" : "";
}

}  // namespace

std::string Judge(const Expectation& expectation, const Outcome& outcome,
                  const std::string& source_name) {
  llvm::Expected<Value> report = llvm::json::parse(outcome.json);
  if (!report) {
    llvm::consumeError(report.takeError());
    return "no JSON report; status " + std::to_string(outcome.status);
  }
  const llvm::json::Array& findings = ListAt(*report, "findings");
  if (outcome.status == 125) return "status 125: " + TextAt(*report, "notices.0.message");
  for (const std::string& fault :
       {JudgeKinds(expectation, findings), JudgeLines(expectation, findings, source_name),
        JudgeRun(expectation, outcome, *report)}) {
    if (!fault.empty()) return fault;
  }
  return "";
}

}  // namespace devsan::test
