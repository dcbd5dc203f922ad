#include "runtime/backends/cpu/device_printf.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <string_view>

#include "runtime/backends/cpu/mapping.h"

namespace devsan::cpu {
namespace {

constexpr int kMaxArguments = 32;
constexpr int64_t kMaxWidth = 4096;

class Formatter {
 public:
  Formatter(uint64_t arguments, abi::ResolveAddress resolve, const void* context)
      : arguments_(arguments), resolve_(resolve), context_(context) {}

  Printed Format(uint64_t format) {
    const std::optional<std::string_view> text = StringAt(format);
    if (!text) return {"", -1};
    rest_ = *text;
    while (!rest_.empty()) {
      const std::string_view before = rest_;
      if (Skip("%%")) {
        printed_.text += '%';
      } else if (!Skip("%")) {
        printed_.text += Take(std::min(rest_.find('%'), rest_.size()));
      } else if (!Convert()) {
        printed_.text += before.substr(0, before.size() - rest_.size());
      }
    }
    return std::move(printed_);
  }

 private:
  std::string_view Take(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view TakeAnyOf(std::string_view characters) {
    return Take(rest_.find_first_not_of(characters));
  }

  bool Skip(std::string_view prefix) {
    return rest_.starts_with(prefix) && !Take(prefix.size()).empty();
  }

  // A string without a terminator ends with its object.
  std::optional<std::string_view> StringAt(uint64_t address) const {
    uint64_t size = 0;
    const auto* text =
        address == 0 ? nullptr : reinterpret_cast<const char*>(resolve_(context_, address, &size));
    if (size == 0) return std::nullopt;
    return std::string_view(text, strnlen(text, size));
  }

  template <typename T>
  std::optional<T> NextArgument() {
    if (arguments_ == 0 || printed_.result == kMaxArguments) return std::nullopt;
    const uint64_t wide = arguments_ & abi::kWideArguments;
    const uint64_t offset = RoundUp(offset_, wide != 0 ? sizeof(uint64_t) : sizeof(T));
    uint64_t size = 0;
    const uint8_t* bytes = resolve_(context_, arguments_ - wide + offset, &size);
    if (size < sizeof(T)) return std::nullopt;
    T value;
    std::memcpy(&value, bytes, sizeof(T));
    offset_ = offset + sizeof(T);
    ++printed_.result;
    return value;
  }

  // A width or a precision; zero if there is none.
  std::optional<int64_t> TakeNumber() {
    std::optional<int64_t> number;
    if (Skip("*")) {
      number = NextArgument<int32_t>();
    } else {
      number = std::strtoll(std::string(TakeAnyOf("0123456789")).c_str(), nullptr, 10);
    }
    return number && std::abs(*number) <= kMaxWidth ? number : std::nullopt;
  }

  template <typename T>
  bool Append(const std::string& conversion, std::optional<T> value) {
    if (!value) return false;
    const int size = std::snprintf(nullptr, 0, conversion.c_str(), *value);
    if (size < 0) return false;
    const size_t end = printed_.text.size();
    printed_.text.resize(end + size);
    std::snprintf(&printed_.text[end], size + 1, conversion.c_str(), *value);
    return true;
  }

  bool AppendString(const std::string& conversion) {
    const std::optional<uint64_t> address = NextArgument<uint64_t>();
    if (!address) return false;
    const std::string text(StringAt(*address).value_or(*address == 0 ? "(null)" : "(invalid)"));
    return Append(conversion, std::optional(text.c_str()));
  }

  // Rebuilds the conversion from its checked parts, so that the C library sees nothing else.
  bool Convert() {
    std::string conversion = "%" + std::string(TakeAnyOf("#0- +"));
    const std::optional<int64_t> width = TakeNumber();
    const std::optional<int64_t> precision = Skip(".") ? TakeNumber() : -1;
    if (!width || !precision) return false;
    if (*width != 0) conversion += std::to_string(*width);
    if (*precision >= 0) conversion += "." + std::to_string(*precision);
    const std::string_view length = TakeAnyOf("hlzjt");
    if (rest_.empty() || length.size() > 2) return false;
    const char type = Take(1)[0];
    const auto is_one_of = [&](std::string_view types) { return types.find(type) != types.npos; };

    if (is_one_of("diouxX")) {
      if (length.find_first_not_of('h') != length.npos) {
        return Append(conversion + "l" + type, NextArgument<int64_t>());
      }
      return Append(conversion + std::string(length) + type, NextArgument<int32_t>());
    }
    conversion += type;
    if (is_one_of("eEfFgGaA")) return Append(conversion, NextArgument<double>());
    if (type == 'c') return Append(conversion, NextArgument<int32_t>());
    if (type == 'p') return Append(conversion, NextArgument<const void*>());
    return type == 's' && AppendString(conversion);
  }

  const uint64_t arguments_;
  const abi::ResolveAddress resolve_;
  const void* const context_;
  uint64_t offset_ = 0;
  std::string_view rest_;
  Printed printed_;
};

}  // namespace

Printed FormatDevicePrintf(uint64_t format, uint64_t arguments, abi::ResolveAddress resolve,
                           const void* context) {
  return Formatter(arguments, resolve, context).Format(format);
}

}  // namespace devsan::cpu
