#include "runtime/compilation/code_cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "runtime/compilation/images.h"
#include "support/file.h"

namespace devsan {
namespace {

namespace fs = std::filesystem;

// Only files with this prefix are ever evicted, in case the folder holds others.
constexpr std::string_view kPrefix = "code-";

// The cache holds code that we run, so nobody else may be able to write to it.
bool MakePrivateFolder(const fs::path& folder) {
  std::error_code ignored;
  fs::create_directories(folder.parent_path(), ignored);
  mkdir(folder.c_str(), S_IRWXU);
  struct stat status{};
  return stat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
         status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

fs::path EntryPath(const fs::path& folder, std::string_view key) {
  return folder / (std::string(kPrefix) + Digest(key));
}

// Readers see all of the file or nothing.
bool Publish(const fs::path& path, std::string_view head, std::string_view body) {
  std::string draft = path.string() + ".XXXXXX";
  const File file(mkostemp(draft.data(), O_CLOEXEC));
  if (!file) return false;
  if (file.Write(head) && file.Write(body) && std::rename(draft.c_str(), path.c_str()) == 0)
    return true;
  unlink(draft.c_str());
  return false;
}

// Listing a full folder costs more than compiling, so it happens about once for every 64th of the
// limit that is stored. The key is the die, since no count outlives a run.
bool IsEvictionDue(std::string_view key, uint64_t size, uint64_t size_limit) {
  return XXH3_64bits(key.data(), key.size()) % (size_limit / 64 + 1) <= size;
}

void EvictOldest(const fs::path& folder, std::string_view prefix, uint64_t size_limit) {
  struct Entry {
    fs::file_time_type used;
    uint64_t size;
    fs::path path;
  };
  std::vector<Entry> entries;
  uint64_t total = 0;
  std::error_code error;
  for (fs::directory_iterator next(folder, error); !error && next != fs::directory_iterator();
       next.increment(error)) {
    if (!next->path().filename().string().starts_with(prefix)) continue;
    std::error_code vanished;
    const uint64_t size = next->file_size(vanished);
    if (vanished) continue;
    entries.push_back({next->last_write_time(vanished), size, next->path()});
    total += size;
  }
  if (total <= size_limit) return;
  std::ranges::sort(entries, {}, &Entry::used);
  for (const Entry& entry : entries) {
    if (total <= size_limit) break;
    fs::remove(entry.path, error);
    total -= entry.size;
  }
}

}  // namespace

fs::path CodeCache::DefaultFolder() {
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);
    return fs::path(value == nullptr ? "" : value);
  };
  if (fs::path folder = variable("DEVSAN_CACHE_DIR"); !folder.empty()) return folder;
  if (const fs::path folder = variable("XDG_CACHE_HOME"); !folder.empty()) return folder / "devsan";
  if (const fs::path home = variable("HOME"); !home.empty()) return home / ".cache" / "devsan";
  return {};
}

CodeCache::CodeCache(const fs::path& folder, uint64_t size_limit) : size_limit_(size_limit) {
  std::error_code ignored;
  if (!folder.empty() && MakePrivateFolder(folder)) folder_ = fs::absolute(folder, ignored);
}

std::optional<std::string> CodeCache::Find(std::string_view key) const {
  if (folder_.empty()) return std::nullopt;
  const File file(open(EntryPath(folder_, key).c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW));
  const std::string entry = file.ReadAll();
  if (entry.size() < kDigestSize) return std::nullopt;
  std::string value = entry.substr(kDigestSize);
  if (!entry.starts_with(Digest(value))) return std::nullopt;
  futimens(file.descriptor(), nullptr);
  return value;
}

void CodeCache::Store(std::string_view key, std::string_view value) const {
  if (folder_.empty()) return;
  Publish(EntryPath(folder_, key), Digest(value), value);
  if (IsEvictionDue(key, value.size(), size_limit_)) EvictOldest(folder_, kPrefix, size_limit_);
}

fs::path CodeCache::KeepFile(const fs::path& name, std::string_view text) const {
  fs::path path = folder_ / name;
  const fs::path folder = path.parent_path();
  if (folder_.empty() || !MakePrivateFolder(folder)) return {};
  if (const File file(open(path.c_str(), O_RDONLY | O_CLOEXEC)); file && file.ReadAll() == text) {
    futimens(file.descriptor(), nullptr);
    return path;
  }
  const uint64_t limit = size_limit_ / 8;
  if (IsEvictionDue(text, text.size(), limit)) EvictOldest(folder, "", limit);
  return Publish(path, "", text) ? path : fs::path();
}

}  // namespace devsan
