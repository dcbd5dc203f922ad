// Numbered fields, in the wire format of Protocol Buffers. A reader skips the numbers that it does
// not know, and a writer leaves out what is zero or empty.
//
// A struct is described once for both: `Describe(io, value)` calls `io(number, member)` for each
// of its fields.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace devsan::trace {

// In all the lists of one event. An empty element takes two bytes, but far more in memory.
inline constexpr size_t kMaxElements = 1 << 20;

inline void AppendVarint(std::string& bytes, uint64_t value) {
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  bytes += static_cast<char>(value);
}

// These two take from the front of `bytes`, and fail if that is too short or malformed.
inline bool TakeVarint(std::string_view& bytes, uint64_t& value) {
  value = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(bytes.front());
    bytes.remove_prefix(1);
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return shift < 63 || byte <= 1;
  }
  return false;
}

inline bool TakeBytes(std::string_view& bytes, uint64_t size, std::string_view& taken) {
  if (size > bytes.size()) return false;
  taken = bytes.substr(0, size);
  bytes.remove_prefix(size);
  return true;
}

enum class WireType : uint8_t { kVarint = 0, kFixed64 = 1, kSized = 2, kFixed32 = 5 };

template <typename T>
concept Number = std::integral<T> || std::is_enum_v<T>;

// Signed numbers alternate in sign, so that small ones stay short.
template <Number T>
uint64_t ToWire(T value) {
  const auto bits = static_cast<uint64_t>(value);
  if constexpr (std::signed_integral<T>) return bits << 1 ^ (0 - (bits >> 63));
  return bits;
}

template <Number T>
bool FromWire(uint64_t bits, T& value) {
  value = static_cast<T>(std::signed_integral<T> ? bits >> 1 ^ (0 - (bits & 1)) : bits);
  return ToWire(value) == bits;
}

class FieldWriter {
 public:
  explicit FieldWriter(std::string& bytes) : bytes_(bytes) {}

  void operator()(uint32_t number, const std::string& text) {
    if (!text.empty()) Write(number, text);
  }
  template <typename T>
  void operator()(uint32_t number, const std::optional<T>& value) {
    if (value) Write(number, *value);
  }
  template <typename T>
  void operator()(uint32_t number, const std::vector<T>& list) {
    if constexpr (Number<T>) {
      if (list.empty()) return;
      Tag(number, WireType::kSized);
      Sized([&] {
        for (const T value : list) AppendVarint(bytes_, ToWire(value));
      });
    } else {
      for (const T& element : list) Write(number, element);
    }
  }
  template <typename T>
  void operator()(uint32_t number, const T& value) {
    if constexpr (Number<T>) {
      if (value == T{}) return;
    }
    Write(number, value);
  }

  // Its size, and then its fields.
  template <typename T>
  void Message(const T& message) {
    // The description also serves the reader, so it is not const.
    Sized([&] { Describe(*this, const_cast<T&>(message)); });
  }

 private:
  void Tag(uint32_t number, WireType type) {
    AppendVarint(bytes_, number << 3 | static_cast<uint32_t>(type));
  }

  void Sized(const auto& append) {
    const size_t start = bytes_.size();
    bytes_ += '\0';
    append();
    std::string size;
    AppendVarint(size, bytes_.size() - start - 1);
    bytes_.replace(start, 1, size);
  }

  template <typename T>
  void Write(uint32_t number, const T& value) {
    Tag(number, Number<T> ? WireType::kVarint : WireType::kSized);
    if constexpr (Number<T>) {
      AppendVarint(bytes_, ToWire(value));
    } else if constexpr (std::same_as<T, std::string>) {
      AppendVarint(bytes_, value.size());
      bytes_ += value;
    } else {
      Message(value);
    }
  }

  std::string& bytes_;
};

// No message holds one of its own type, so the depth of nesting is fixed.
class FieldReader {
 public:
  // `budget` is how many more elements the event's lists may have.
  template <typename T>
  static bool Read(std::string_view bytes, T& message, size_t& budget) {
    FieldReader reader(budget);
    while (!bytes.empty() && reader.Next(bytes)) Describe(reader, message);
    return reader.is_valid_;
  }

  void operator()(uint32_t number, auto& member) {
    if (number == number_) is_valid_ = Take(member);
  }

 private:
  explicit FieldReader(size_t& budget) : budget_(budget) {}

  bool Next(std::string_view& bytes) {
    uint64_t tag = 0;
    is_valid_ = is_valid_ && TakeVarint(bytes, tag) && TakeValue(bytes, tag & 7);
    number_ = tag >> 3;
    return is_valid_;
  }

  bool TakeValue(std::string_view& bytes, uint64_t type) {
    type_ = static_cast<WireType>(type);
    switch (type_) {
      case WireType::kVarint:
        return TakeVarint(bytes, bits_);
      case WireType::kSized:
        return TakeVarint(bytes, bits_) && TakeBytes(bytes, bits_, content_);
      case WireType::kFixed64:
        return TakeBytes(bytes, 8, content_);
      case WireType::kFixed32:
        return TakeBytes(bytes, 4, content_);
    }
    return false;
  }

  template <typename T>
  bool Take(T& value) {
    if constexpr (Number<T>) {
      return type_ == WireType::kVarint && FromWire(bits_, value);
    } else {
      return type_ == WireType::kSized && Read(content_, value, budget_);
    }
  }
  bool Take(std::string& text) {
    text = content_;
    return type_ == WireType::kSized;
  }
  template <typename T>
  bool Take(std::optional<T>& value) {
    return Take(value.emplace());
  }
  template <typename T>
  bool Take(std::vector<T>& list) {
    if constexpr (Number<T>) {
      while (type_ == WireType::kSized && !content_.empty()) {
        if (!Spend() || !TakeVarint(content_, bits_) || !FromWire(bits_, list.emplace_back()))
          return false;
      }
      if (type_ == WireType::kSized) return true;
    }
    return Spend() && Take(list.emplace_back());
  }

  bool Spend() {
    if (budget_ != 0) --budget_;
    return budget_ != 0;
  }

  size_t& budget_;
  bool is_valid_ = true;
  uint64_t number_ = 0;
  WireType type_ = WireType::kVarint;
  uint64_t bits_ = 0;
  std::string_view content_;
};

}  // namespace devsan::trace
