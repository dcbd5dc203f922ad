#include "instrument/pass/mark/site_table.h"

namespace devsan {
namespace {

// Between these come the strings, the frames and the sites, each list after its length. All
// numbers are ULEB128.
constexpr std::string_view kHeader = "devsan1";
constexpr std::string_view kTrailer = ".";

void Append(std::string& bytes, uint32_t number) {
  for (; number >= 0x80; number >>= 7) bytes.push_back(static_cast<char>(number | 0x80));
  bytes.push_back(static_cast<char>(number));
}

// After the first fault it is no longer ok(), and what it reads means nothing.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  bool ok() const { return ok_; }
  bool AtEnd() const { return rest_.empty(); }

  uint32_t Below(uint64_t limit) {
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 35 && !rest_.empty(); shift += 7) {
      const auto byte = static_cast<uint8_t>(Take(1).front());
      number |= uint64_t{byte & 0x7fU} << shift;
      if (byte >= 0x80) continue;
      if (number < limit) return number;
      break;
    }
    ok_ = false;
    return 0;
  }
  uint32_t Number() { return Below(uint64_t{1} << 32); }
  // Each element takes at least a byte, which bounds what damaged input can allocate.
  uint32_t Length() { return Below(rest_.size()); }

  std::string_view Take(size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    return taken;
  }

 private:
  std::string_view rest_;
  bool ok_ = true;
};

}  // namespace

std::string EncodeSiteTable(const SiteTable& table) {
  std::string bytes(kHeader);
  Append(bytes, table.strings.size());
  for (const std::string& string : table.strings) {
    Append(bytes, string.size());
    bytes += string;
  }
  Append(bytes, table.frames.size());
  for (const SiteTable::Frame& frame : table.frames) {
    // kNoFrame wraps to zero.
    for (const uint32_t number :
         {frame.function, frame.file, frame.line, frame.column, frame.parent + 1}) {
      Append(bytes, number);
    }
  }
  Append(bytes, table.sites.size());
  for (const SiteTable::Site& site : table.sites) {
    Append(bytes, site.frame);
    Append(bytes, site.local_name);
  }
  return bytes.append(kTrailer);
}

std::optional<SiteTable> TryDecodeSiteTable(std::string_view bytes) {
  Reader reader(bytes);
  if (reader.Take(kHeader.size()) != kHeader) return std::nullopt;

  SiteTable table;
  table.strings.resize(reader.Length());
  for (std::string& string : table.strings) string = reader.Take(reader.Length());
  table.frames.resize(reader.Length());
  for (size_t i = 0; i < table.frames.size(); ++i) {
    table.frames[i] = {.function = reader.Below(table.strings.size()),
                       .file = reader.Below(table.strings.size()),
                       .line = reader.Number(),
                       .column = reader.Number(),
                       .parent = reader.Below(i + 1) - 1};
  }
  table.sites.resize(reader.Length());
  for (SiteTable::Site& site : table.sites) {
    site = {.frame = reader.Below(table.frames.size()),
            .local_name = reader.Below(table.strings.size())};
  }
  if (!reader.ok() || reader.Take(kTrailer.size()) != kTrailer || !reader.AtEnd()) {
    return std::nullopt;
  }
  return table;
}

}  // namespace devsan
