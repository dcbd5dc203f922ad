#include "runtime/companion/script_frames.h"

#include <pthread.h>

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <tuple>
#include <vector>

namespace devsan::companion {
namespace {

struct Table {
  std::mutex mutex;
  std::vector<SourceFrame> frames;
  std::map<std::tuple<uint32_t, uint32_t, std::string, std::string>, size_t> indexes;
};

// Never destroyed: the program may call us from its own destructors.
Table& TheTable() {
  static Table* const table = [] {
    // A reader may hold the lock at a fork. The one writer keeps forks out by itself.
    pthread_atfork(nullptr, nullptr, [] { std::construct_at(&TheTable().mutex); });
    return new Table;
  }();
  return *table;
}

}  // namespace

uint64_t WordFor(const SourceFrame& frame) {
  Table& table = TheTable();
  const std::scoped_lock lock(table.mutex);
  const auto [entry, is_new] = table.indexes.try_emplace(
      {frame.line, frame.column, frame.function, frame.file}, table.frames.size());
  if (is_new) table.frames.push_back(frame);
  return ScriptFrames::kFirstWord + entry->second;
}

ScriptFrames ScriptFramesAfter(size_t known) {
  Table& table = TheTable();
  const std::scoped_lock lock(table.mutex);
  return {{table.frames.begin() + static_cast<ptrdiff_t>(known), table.frames.end()}};
}

}  // namespace devsan::companion
