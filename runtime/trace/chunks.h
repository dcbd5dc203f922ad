// The layer of a trace file that holds the events: a header, then compressed, checksummed chunks.
#pragma once

#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>

namespace devsan::trace {

// Before and after compression.
inline constexpr size_t kMaxChunkSize = 64 << 20;

std::string FileHeader(uint32_t format);
// `offset` is where in the file it will start. Empty if `events` are too many for one chunk.
std::string MakeChunk(std::string_view events, uint64_t offset);

class ChunkReader {
 public:
  enum class Status : uint8_t { kRead, kEnd, kCutShort, kRefused };

  explicit ChunkReader(std::FILE* file) : file_(file) {}

  Status ReadHeader();
  // Gives whole events.
  Status ReadChunk(std::string& events);

  // Where the next chunk starts.
  uint64_t offset() const { return offset_; }
  // After kRefused. It reads well after the file's name.
  const std::string& problem() const { return problem_; }

 private:
  Status Fill(std::string& bytes, size_t size);
  Status Refuse(std::string problem);
  Status Damage(const char* what);
  bool RestIsZero();

  std::FILE* file_;
  uint64_t offset_ = 0;
  std::string packed_;
  std::string problem_;
};

}  // namespace devsan::trace
