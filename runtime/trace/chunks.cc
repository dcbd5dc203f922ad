#include "runtime/trace/chunks.h"

#include <zlib.h>
#include <zstd.h>

#include <cerrno>
#include <cstring>
#include <memory>
#include <utility>

#include "devsan/trace.h"

namespace devsan::trace {
namespace {

// As in PNG: a transfer that changes line ends or drops the top bit spoils it.
constexpr std::string_view kMagic = "\211DEVSAN TRACE\r\n\032";
constexpr size_t kFileHeaderSize = kMagic.size() + 8;
constexpr size_t kChunkHeaderSize = 16;
constexpr int kCompressionLevel = 3;

void AppendWord(std::string& bytes, uint32_t word) {
  for (int shift = 0; shift < 32; shift += 8) bytes += static_cast<char>(word >> shift);
}

uint32_t WordAt(std::string_view bytes, size_t offset) {
  uint32_t word = 0;
  for (int i = 0; i < 4; ++i) word |= uint32_t{static_cast<uint8_t>(bytes[offset + i])} << 8 * i;
  return word;
}

uint32_t Checksum(std::string_view bytes) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

// It covers the chunk's place too, so that one which is missing, moved or repeated shows.
uint32_t ChecksumOfHeader(std::string_view header, uint64_t offset) {
  std::string bytes(header.substr(0, kChunkHeaderSize - 4));
  AppendWord(bytes, offset);
  AppendWord(bytes, offset >> 32);
  return Checksum(bytes);
}

bool IsZero(std::string_view bytes) {
  return bytes.find_first_not_of('\0') == std::string_view::npos;
}

}  // namespace

std::string FileHeader(uint32_t format) {
  std::string header(kMagic);
  AppendWord(header, format);
  AppendWord(header, Checksum(header));
  return header;
}

std::string MakeChunk(std::string_view events, uint64_t offset) {
  if (events.size() > kMaxChunkSize) return "";
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                                  ZSTD_freeCCtx);
  std::string packed(ZSTD_compressBound(events.size()), '\0');
  const size_t size = ZSTD_compressCCtx(context.get(), packed.data(), packed.size(), events.data(),
                                        events.size(), kCompressionLevel);
  if (ZSTD_isError(size) != 0 || size > kMaxChunkSize) return "";
  packed.resize(size);
  std::string header;
  AppendWord(header, packed.size());
  AppendWord(header, events.size());
  AppendWord(header, Checksum(packed));
  AppendWord(header, ChecksumOfHeader(header, offset));
  return header + packed;
}

ChunkReader::Status ChunkReader::Refuse(std::string problem) {
  problem_ = std::move(problem);
  return Status::kRefused;
}

ChunkReader::Status ChunkReader::Damage(const char* what) {
  return Refuse("is damaged at byte " + std::to_string(offset_) + ": " + what +
                "; copy it again, or keep only the bytes before that to read its start");
}

ChunkReader::Status ChunkReader::Fill(std::string& bytes, size_t size) {
  bytes.resize(size);
  bytes.resize(std::fread(bytes.data(), 1, size, file_));
  if (std::ferror(file_) != 0)
    return Refuse(std::string("cannot be read: ") + std::strerror(errno));
  return bytes.size() == size ? Status::kRead : Status::kCutShort;
}

bool ChunkReader::RestIsZero() {
  for (std::string bytes;;) {
    const Status status = Fill(bytes, 1 << 16);
    if (status != Status::kRead || !IsZero(bytes))
      return status != Status::kRefused && IsZero(bytes);
  }
}

ChunkReader::Status ChunkReader::ReadHeader() {
  std::string header;
  const Status status = Fill(header, kFileHeaderSize);
  if (status == Status::kRefused) return status;
  if (!kMagic.starts_with(std::string_view(header).substr(0, kMagic.size()))) {
    return Refuse(header.substr(0, kMagic.size()).find("DEVSAN TRACE") == std::string::npos
                      ? "is not a devsan trace; sanitizer-run --record writes those"
                      : "is damaged, as if it had been copied as text; copy it again as binary");
  }
  if (status != Status::kRead) return status;
  const uint32_t format = WordAt(header, kMagic.size());
  if (format == 0 || header != FileHeader(format)) return Damage("its header's checksum is wrong");
  if (format > kFormat) {
    return Refuse("has format " + std::to_string(format) + ", but this devsan reads only up to " +
                  std::to_string(kFormat) + "; use a newer devsan");
  }
  offset_ = kFileHeaderSize;
  return Status::kRead;
}

ChunkReader::Status ChunkReader::ReadChunk(std::string& events) {
  std::string header;
  if (const Status status = Fill(header, kChunkHeaderSize); status != Status::kRead)
    return status == Status::kCutShort && header.empty() ? Status::kEnd : status;
  if (WordAt(header, 12) != ChecksumOfHeader(header, offset_)) {
    // A machine that loses power can leave a file its size, and zeros for its last bytes.
    if (header.back() == '\0' && RestIsZero()) return Status::kCutShort;
    return Damage("a chunk's header has the wrong checksum");
  }
  const uint32_t packed_size = WordAt(header, 0);
  const uint32_t size = WordAt(header, 4);
  if (packed_size > kMaxChunkSize || size > kMaxChunkSize) return Damage("a chunk is too large");
  if (const Status status = Fill(packed_, packed_size); status != Status::kRead) return status;
  if (WordAt(header, 8) != Checksum(packed_)) {
    if (packed_.ends_with(std::string(8, '\0')) && RestIsZero()) return Status::kCutShort;
    return Damage("a chunk has the wrong checksum");
  }
  events.resize(size);
  if (ZSTD_decompress(events.data(), size, packed_.data(), packed_size) != size)
    return Damage("a chunk does not decompress");
  offset_ += kChunkHeaderSize + packed_size;
  return Status::kRead;
}

}  // namespace devsan::trace
