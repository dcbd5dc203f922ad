// Runs devsan-codegen, and keeps its replies on disk.
#pragma once

#include <filesystem>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "runtime/abi/program.h"
#include "runtime/compilation/code_cache.h"
#include "runtime/compilation/images.h"
#include "support/result.h"

namespace devsan {

class Generator;

// The folder of the shared library, or program, that this code is linked into. Links in its path
// are not followed, so a tree of links works like a tree of files.
std::filesystem::path OwnFolder();

// May be used from any number of threads.
class CodegenClient {
 public:
  explicit CodegenClient(std::filesystem::path generator,
                         CodeCache cache = CodeCache(CodeCache::DefaultFolder()));
  ~CodegenClient();

  // `images` stand for those of the request.
  // A reply's `error` becomes kUnsupported. A generator that is missing or crashes is kToolFailure.
  Result<abi::CodegenReply> Run(const Images& images, const abi::CodegenRequest& request);

 private:
  Result<std::string> RunGenerator(const Images& images, const abi::CodegenRequest& request);
  std::unique_ptr<Generator> TryTakeIdle();

  std::filesystem::path generator_;
  CodeCache cache_;
  std::string identity_;  // What a reply depends on, apart from its request.
  std::mutex mutex_;
  std::vector<std::unique_ptr<Generator>> idle_;
};

}  // namespace devsan
