// Runs instruction forms on whichever device there is, and compares devices.
#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <functional>
#include <map>
#include <set>
#include <sstream>
#include <string>
#include <vector>

#include "tests/semantics/form.h"
#include "tests/semantics/values.h"

namespace semantics {
namespace {

constexpr char kUsage[] = R"(usage: semantics COMMAND FILE [GROUP...]
  dump FILE      run, and write every result to FILE
  compare FILE   run, and show the forms and inputs that differ from the dump FILE
  record FILE    print a short record of the dump FILE; runs nothing
  check FILE     run, and show the forms that differ from the record FILE
)";

constexpr int kDifferencesShown = 3;
// Of an approximate form, a record keeps every so many results.
constexpr int kRecordStride = 85;

using Results = std::vector<uint64_t>;
using ResultsByName = std::map<std::string, Results>;
// Returns whether all is well.
using Visitor = std::function<bool(const Form&, const std::vector<Sample>&, const Results&)>;

int RunAll(const std::set<std::string>& chosen, const Visitor& visit) {
  int forms = 0;
  int failures = 0;
  for (const Group& group : Groups()) {
    if (!chosen.empty() && !chosen.contains(group.name)) continue;
    for (size_t i = 0; i < group.forms.size(); ++i) {
      const std::vector<Sample> samples = SamplesFor(group.forms[i]);
      const Results results = Run(group, static_cast<int>(i), samples);
      ++forms;
      if (results.empty() || !visit(group.forms[i], samples, results)) ++failures;
      if (results.empty()) break;
    }
  }
  std::printf("%d forms ran, %d failed\n", forms, failures);
  return forms > 0 && failures == 0 ? 0 : 1;
}

// For each form: its name, a newline, the bytes in a result, and the results.
int Dump(const char* path, const std::set<std::string>& chosen) {
  std::ofstream file(path, std::ios::binary);
  return RunAll(chosen, [&](const Form& form, const auto& /*samples*/, const Results& results) {
    const int size = BytesOf(form.result);
    file << form.name << '\n' << static_cast<char>(size);
    for (const uint64_t& result : results) file.write(reinterpret_cast<const char*>(&result), size);
    return file.flush().good();
  });
}

ResultsByName ReadDump(const char* path) {
  ResultsByName dump;
  std::ifstream file(path, std::ios::binary);
  for (std::string name; std::getline(file, name);) {
    const int size = file.get();
    if (size < 1 || size > 8) break;
    Results results(kSamples);
    for (uint64_t& result : results) file.read(reinterpret_cast<char*>(&result), size);
    if (file.good()) dump[name] = results;
  }
  return dump;
}

const Results* Find(const ResultsByName& known, const Form& form) {
  const auto found = known.find(form.name);
  if (found != known.end()) return &found->second;
  std::printf("%s: not in the file\n", form.name);
  return nullptr;
}

int Compare(const ResultsByName& dump, const std::set<std::string>& chosen) {
  return RunAll(chosen, [&](const Form& form, const auto& samples, const Results& results) {
    const Results* expected = Find(dump, form);
    if (expected == nullptr) return false;
    std::vector<int> differing;
    for (int i = 0; i < kSamples; ++i) {
      if (!Agree(form, (*expected)[i], results[i])) differing.push_back(i);
    }
    if (differing.empty()) return true;
    std::printf("%s: %zu of %d differ\n", form.name, differing.size(), kSamples);
    const size_t step = (differing.size() + kDifferencesShown - 1) / kDifferencesShown;
    for (size_t shown = 0; shown < differing.size(); shown += step) {
      const int i = differing[shown];
      std::printf("  %4d: %" PRIx64 ", %" PRIx64 ", %" PRIx64 " gives %" PRIx64 ", not %" PRIx64
                  "\n",
                  i, samples[i].a, samples[i].b, samples[i].c, results[i], (*expected)[i]);
    }
    return false;
  });
}

// An FNV-1a hash of an exact form's results, or some of an approximate form's.
Results Summarise(const Form& form, const Results& results) {
  Results summary;
  if (form.tolerance.IsExact()) {
    uint32_t hash = 0x811c9dc5;
    for (const uint64_t result : results) {
      const uint64_t bits = Canonical(form.result, result);
      for (int shift = 0; shift < 64; shift += 8)
        hash = (hash ^ (bits >> shift & 0xff)) * 0x1000193;
    }
    return {hash};
  }
  for (int i = kSamples - 1; i >= 0; i -= kRecordStride) summary.push_back(results[i]);
  return summary;
}

// A line for each form: its name, a tab, and its summary.
int Record(const ResultsByName& dump) {
  int missing = 0;
  for (const Group& group : Groups()) {
    for (const Form& form : group.forms) {
      const Results* results = Find(dump, form);
      if (results == nullptr) {
        ++missing;
        continue;
      }
      std::printf("%s", form.name);
      char separator = '\t';
      for (const uint64_t value : Summarise(form, *results)) {
        std::printf("%c%" PRIx64, separator, value);
        separator = ' ';
      }
      std::printf("\n");
    }
  }
  return missing == 0 ? 0 : 1;
}

ResultsByName ReadRecord(const char* path) {
  ResultsByName record;
  std::ifstream file(path);
  for (std::string name, rest; std::getline(file, name, '\t') && std::getline(file, rest);) {
    std::istringstream values(rest);
    for (uint64_t value = 0; values >> std::hex >> value;) record[name].push_back(value);
  }
  return record;
}

int Check(const ResultsByName& record, const std::set<std::string>& chosen) {
  return RunAll(chosen, [&](const Form& form, const auto& /*samples*/, const Results& results) {
    const Results* expected = Find(record, form);
    if (expected == nullptr) return false;
    const Results actual = Summarise(form, results);
    bool same = expected->size() == actual.size();
    for (size_t i = 0; same && i < actual.size(); ++i) {
      same = form.tolerance.IsExact() ? (*expected)[i] == actual[i]
                                      : Agree(form, (*expected)[i], actual[i]);
    }
    if (!same) std::printf("%s: differs\n", form.name);
    return same;
  });
}

}  // namespace
}  // namespace semantics

int main(int argc, char** argv) {
  using namespace semantics;  // NOLINT(google-build-using-namespace)
  if (argc >= 3) {
    const std::string command = argv[1];
    const std::set<std::string> chosen(argv + 3, argv + argc);
    if (command == "dump") return Dump(argv[2], chosen);
    if (!std::ifstream(argv[2])) {
      std::perror(argv[2]);
      return 2;
    }
    if (command == "compare") return Compare(ReadDump(argv[2]), chosen);
    if (command == "record") return Record(ReadDump(argv[2]));
    if (command == "check") return Check(ReadRecord(argv[2]), chosen);
  }
  std::fputs(kUsage, stderr);
  return 2;
}
