// One bug, one report: merges findings across threads, launches, processes and runs.
#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "reporters/report.h"

namespace devsan::report {

// Equal for findings that are one bug: their kind and their source sites. Columns and the
// toolchain's own frames are left out, because clang and nvcc disagree about them.
std::string MergeKey(const Bug& bug);

// Of merged findings, the gravest gives the example and the advice: an error before a warning, and
// a race between threads that are further apart before one that a narrower step would fix.
int Gravity(const Bug& bug);

class BugSet {
 public:
  void Add(Bug bug);
  // For a bug that is not added. If it is a race, it still explains an uninitialized read.
  void NoteRace(const Bug& bug);

  // Entries keep their indexes, which follow the order of arrival.
  size_t EntryCount() const { return entries_.size(); }
  const Bug& Entry(size_t index) const { return entries_[index]; }
  // An uninitialized read that also races is reported as the race alone.
  bool IsHidden(size_t index) const;

  // The entries that are not hidden.
  std::vector<Bug> Bugs() const;

 private:
  std::vector<Bug> entries_;
  std::map<std::string, size_t> index_of_key_;
  std::set<std::string> racing_reads_;
};

// Returns whether the remark is the first of its sort.
bool AddRemark(std::vector<Remark>& remarks, Remark remark);

// A rule that is listed already keeps one entry.
void AddSuppressionUse(std::vector<SuppressionUse>& uses, const SuppressionUse& use);

// Totals add up, and each bug is listed once with all its ranks.
Report MergeReports(const std::vector<Report>& reports);

}  // namespace devsan::report
