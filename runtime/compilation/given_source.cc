#include "runtime/compilation/given_source.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <system_error>

#include "runtime/compilation/code_cache.h"
#include "runtime/compilation/images.h"
#include "support/file.h"
#include "support/kept_source.h"
#include "support/text.h"

namespace devsan {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kDirective = "#line 1 \"";
constexpr size_t kMaxNameSize = 96;

fs::path TemporaryFolder() {
  std::error_code ignored;
  return fs::temp_directory_path(ignored);
}

bool IsWordLetter(unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; }

// Takes the word before the first bracket that belongs to no attribute.
std::string_view NameOfFunction(std::string_view declaration) {
  for (size_t open = 0; (open = declaration.find('(', open)) != std::string_view::npos; ++open) {
    const std::string_view before = Trim(declaration.substr(0, open));
    const std::string_view word = before.substr(
        before.rend() - std::find_if_not(before.rbegin(), before.rend(), IsWordLetter));
    if (!word.empty() && !word.starts_with("__")) return word;
  }
  return {};
}

// Frameworks name a program by a temporary file or not at all, so its first kernel says more.
std::string FileNameFor(const fs::path& given, std::string_view text) {
  if (given.is_relative() && given.has_extension()) return given.filename();
  const size_t kernel = text.find("__global__");
  const std::string_view name =
      kernel == std::string_view::npos ? "" : NameOfFunction(text.substr(kernel));
  return Concat(name.empty() ? "program" : name, ".cu");
}

bool StaysInFile(const fs::path& given, std::string_view text) {
  std::error_code ignored;
  return fs::is_regular_file(given, ignored) &&
         !given.string().starts_with((TemporaryFolder() / "").string()) &&
         File(open(given.c_str(), O_RDONLY | O_CLOEXEC)).ReadAll() == text;
}

}  // namespace

std::string KeepSource(std::string_view name, std::string_view text) {
  std::string plain(name.substr(name.size() - std::min(name.size(), kMaxNameSize)));
  std::ranges::replace_if(
      plain, [](char letter) { return !IsWordLetter(letter) && letter != '.'; }, '_');
  const std::string digest = Digest(text).substr(0, kKeptSourceDigits);
  const fs::path file = Concat(kKeptSourceFolder, '/', fs::path(plain).stem().string(), '-', digest,
                               fs::path(plain).extension().string());
  const fs::path kept = CodeCache(CodeCache::DefaultFolder()).KeepFile(file, text);
  if (!kept.empty() || TemporaryFolder().empty()) return kept;
  return CodeCache(TemporaryFolder() / Concat("devsan-", geteuid())).KeepFile(file, text);
}

std::string WithKeptFile(std::string_view name, std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (Trim(text).empty() || text.starts_with(kDirective) || StaysInFile(name, text))
    return std::string(text);
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  const std::string path = KeepSource(FileNameFor(name, text), text);
  // Compilers do not agree on how such a path is spelled in line information.
  if (path.empty() || path.find_first_of("\"\\\n") != std::string::npos) return std::string(text);
  return Concat(kDirective, path, "\"\n", text);
}

}  // namespace devsan
