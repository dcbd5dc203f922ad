// Generated code on disk, shared by all runs of one user.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace devsan {

// Never fails: a folder that is missing, damaged, read-only or someone else's only costs time.
// Any number of threads and processes may use one folder.
class CodeCache {
 public:
  static constexpr uint64_t kDefaultSizeLimit = uint64_t{1} << 30;

  // $DEVSAN_CACHE_DIR, else `devsan` in the user's cache folder. Empty if there is none.
  static std::filesystem::path DefaultFolder();

  explicit CodeCache(const std::filesystem::path& folder, uint64_t size_limit = kDefaultSizeLimit);

  std::optional<std::string> Find(std::string_view key) const;
  void Store(std::string_view key, std::string_view value) const;
  // Gives the path of a file that holds just `text`, or none on failure. `name` is FOLDER/FILE.
  std::filesystem::path KeepFile(const std::filesystem::path& name, std::string_view text) const;

 private:
  std::filesystem::path folder_;  // Empty if it cannot be trusted.
  uint64_t size_limit_;
};

}  // namespace devsan
