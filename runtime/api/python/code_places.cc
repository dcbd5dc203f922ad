#include "runtime/api/python/code_places.h"

#include <algorithm>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "runtime/api/python/cpython.h"
#include "runtime/compilation/given_source.h"
#include "support/text.h"

namespace devsan::api {
namespace {

void AppendUtf8(std::string& text, uint32_t character) {
  // Python spells the bytes of a file's name that are no UTF-8 as 0xdc80 to 0xdcff.
  if (character < 0x80 || character >> 7 == 0xdc80 >> 7) {
    text += static_cast<char>(character);
    return;
  }
  int rest = 1;
  for (const uint32_t limit : {0x800, 0x10000}) rest += character >= limit ? 1 : 0;
  text += static_cast<char>(0xff80 >> rest | character >> 6 * rest);
  while (rest-- > 0) text += static_cast<char>(0x80 | (character >> 6 * rest & 0x3f));
}

// The companion may have another working folder.
std::string Absolute(const std::string& file) {
  std::error_code ignored;
  if (file.starts_with('/') || !std::filesystem::exists(file, ignored)) return file;
  return std::filesystem::absolute(file, ignored);
}

std::vector<std::string> Arguments() {
  int count = 0;
  wchar_t** arguments = nullptr;
  FindInPython<void(int*, wchar_t***)>("Py_GetArgcArgv")(&count, &arguments);
  std::vector<std::string> texts(count);
  for (int i = 0; i < count; ++i) {
    for (const wchar_t character : std::wstring_view(arguments[i])) AppendUtf8(texts[i], character);
  }
  return texts;
}

std::string Command() {
  const std::vector<std::string> arguments = Arguments();
  for (size_t i = 1; i < arguments.size() && arguments[i].starts_with('-'); ++i) {
    const std::string& options = arguments[i];
    const size_t with_value = options.find_first_of("cmWX");
    if (options.starts_with("--") || with_value == std::string::npos) continue;
    std::string value = options.substr(with_value + 1);
    if (value.empty() && ++i < arguments.size()) value = arguments[i];
    if (options[with_value] == 'c') return value;
    if (options[with_value] == 'm') break;
  }
  return "";
}

// What `exec` runs has the same file name.
bool IsOfCommand(const SourceFrame& frame, const std::string& command, bool is_outermost) {
  if (frame.file != "<string>" || command.empty()) return false;
  const std::string name = frame.function.substr(frame.function.rfind('.') + 1);
  if (name == "<module>") return is_outermost;
  if (!name.starts_with('<')) return command.find(Concat("def ", name, '(')) != std::string::npos;
  const std::vector<std::string_view> lines = Split(command, '\n');
  return frame.line - 1 < lines.size() &&
         lines[frame.line - 1].find(name == "<lambda>" ? "lambda" : "for ") != std::string::npos;
}

}  // namespace

CodePlaces::CodePlaces(const FrameLayout& layout)
    : layout_(layout),
      command_(Command()),
      get_length_(FindInPython<int64_t(uint64_t)>("PyUnicode_GetLength")),
      read_character_(FindInPython<uint32_t(uint64_t, int64_t)>("PyUnicode_ReadChar")),
      find_line_(FindInPython<int(uint64_t, int)>("PyCode_Addr2Line")),
      find_location_(
          FindInPython<int(uint64_t, int, int*, int*, int*, int*)>("PyCode_Addr2Location")) {}

std::string CodePlaces::TextOf(uint64_t string) const {
  std::string text;
  const int64_t length = get_length_(string);
  for (int64_t i = 0; i < length; ++i) AppendUtf8(text, read_character_(string, i));
  return text;
}

SourceFrame CodePlaces::Describe(const CodePlace& place, bool is_outermost) const {
  const auto instruction = static_cast<int>(place.instruction);
  int line = 0;
  int column = -1;
  if (int unused = 0; find_location_ != nullptr) {
    find_location_(place.code, instruction, &line, &column, &unused, &unused);
  } else {
    line = find_line_(place.code, instruction);
  }
  SourceFrame frame{.function = TextOf(LoadFrom(place.code + layout_.name_in_code)),
                    .file = Absolute(TextOf(LoadFrom(place.code + layout_.file_in_code))),
                    .line = static_cast<uint32_t>(std::max(line, 0)),
                    .column = static_cast<uint32_t>(std::max(column + 1, 0))};
  if (IsOfCommand(frame, command_, is_outermost)) {
    if (std::string kept = KeepSource("command.py", command_); !kept.empty())
      frame.file = std::move(kept);
  }
  return frame;
}

}  // namespace devsan::api
