#include "runtime/filters/xml.h"

#include <llvm/ADT/StringRef.h>
#include <llvm/Support/ConvertUTF.h>

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "runtime/filters/text_file.h"
#include "runtime/support/text.h"

namespace devsan {
namespace {

std::optional<std::string> Entity(llvm::StringRef name) {
  for (const auto& [entity, text] :
       {std::pair{"lt", "<"}, std::pair{"gt", ">"}, std::pair{"amp", "&"}, std::pair{"quot", "\""},
        std::pair{"apos", "'"}}) {
    if (name == entity) return text;
  }
  unsigned code = 0;
  std::array<char, UNI_MAX_UTF8_BYTES_PER_CODE_POINT> bytes;
  char* end = bytes.data();
  if (!name.consume_front("#")) return std::nullopt;
  const int radix = name.consume_front("x") ? 16 : 10;
  if (name.getAsInteger(radix, code) || !llvm::ConvertCodePointToUTF8(code, end))
    return std::nullopt;
  return std::string(bytes.data(), end);
}

class XmlParser {
 public:
  XmlParser(std::string_view text, const std::string& path) : rest_(text), path_(path) {}

  Result<XmlElement> Run() {
    while (!rest_.empty()) {
      if (Failure failure = Step()) return *failure;
    }
    if (open_.size() > 1) return Bad(Concat('<', open_.back().name, "> is never closed"));
    if (open_.front().children.size() != 1) return Bad("expected exactly one root element");
    return std::move(open_.front().children.front());
  }

 private:
  Error Bad(std::string_view reason) const { return BadInput(Concat(path_, ':', line_), reason); }

  std::string_view Take(size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    line_ += std::ranges::count(taken, '\n');
    return taken;
  }

  // What lies between the two, both of which are taken too.
  Result<std::string_view> TakeBetween(std::string_view start, std::string_view end) {
    const size_t at = rest_.find(end, start.size());
    if (at == std::string_view::npos) return Bad(Concat(start, " has no ", end));
    return Take(at + end.size()).substr(start.size(), at - start.size());
  }

  Failure Step() {
    if (rest_.starts_with("<!--")) return Skip("<!--", "-->");
    if (rest_.starts_with("<?")) return Skip("<?", "?>");
    if (rest_.starts_with("<![CDATA[")) {
      Result<std::string_view> text = TakeBetween("<![CDATA[", "]]>");
      if (!text) return text.error();
      open_.back().text += *text;
      return std::nullopt;
    }
    if (rest_.starts_with("<!")) return Bad("a document type is not supported");
    if (rest_.starts_with('<')) return ReadTag();
    if (rest_.starts_with('&')) return ReadEntity();
    open_.back().text += Take(rest_.find_first_of("<&"));
    return std::nullopt;
  }

  Failure Skip(std::string_view start, std::string_view end) {
    Result<std::string_view> skipped = TakeBetween(start, end);
    return skipped ? Failure() : skipped.error();
  }

  Failure ReadEntity() {
    const size_t end = rest_.find(';');
    const std::optional<std::string> text = Entity(rest_.substr(1, end - 1));
    if (!text || end == std::string_view::npos) return Bad("write & as &amp;");
    Take(end + 1);
    open_.back().text += *text;
    return std::nullopt;
  }

  Failure ReadTag() {
    Result<std::string_view> tag = TakeBetween("<", ">");
    if (!tag) return tag.error();
    const bool closes = tag->starts_with('/');
    const std::string_view inner = tag->substr(closes ? 1 : 0);
    const std::string name(inner.substr(0, inner.find_first_of(" \t\n/")));
    if (name.empty()) return Bad("a tag has no name; write < as &lt;");
    if (!closes) {
      if (open_.size() > kMaxXmlDepth)
        return Bad(Concat("elements nest more than ", kMaxXmlDepth, " deep"));
      open_.push_back({.name = name, .line = line_});
      if (!tag->ends_with('/')) return std::nullopt;
    }
    if (open_.back().name != name) {
      return Bad(open_.size() == 1
                     ? Concat("</", name, "> closes nothing")
                     : Concat("expected </", open_.back().name, ">, not </", name, '>'));
    }
    XmlElement element = std::move(open_.back());
    open_.pop_back();
    element.text = Concat(Trim(element.text));
    open_.back().children.push_back(std::move(element));
    return std::nullopt;
  }

  std::string_view rest_;
  const std::string& path_;
  size_t line_ = 1;
  std::vector<XmlElement> open_ = {XmlElement{}};  // The first stands for the document.
};

}  // namespace

const XmlElement& XmlElement::operator[](std::string_view child) const {
  static const XmlElement nothing;
  const auto found = std::ranges::find(children, child, &XmlElement::name);
  return found == children.end() ? nothing : *found;
}

Result<XmlElement> ParseXml(std::string_view text, const std::string& path) {
  return XmlParser(text, path).Run();
}

}  // namespace devsan
