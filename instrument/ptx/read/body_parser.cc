#include <llvm/ADT/STLExtras.h>

#include <map>
#include <tuple>
#include <utility>

#include "instrument/ptx/read/constants.h"
#include "instrument/ptx/read/declarations.h"
#include "instrument/ptx/read/input_limits.h"
#include "instrument/ptx/read/lexer.h"
#include "instrument/ptx/read/parser.h"

namespace devsan::ptx {
namespace {

class BodyParser {
 public:
  BodyParser(const Unit& unit, const Function& function)
      : lexer_(unit.text, function.body), declarations_(lexer_), scanned_(function.body.begin()) {
    body_.scopes.emplace_back();
    body_.declarations = function.results;
    llvm::append_range(body_.declarations, function.parameters);
    Declare(0, 0);
  }

  llvm::Expected<Body> Parse() {
    ParseScope(0);
    if (llvm::Error error = lexer_.TakeError()) return error;
    return std::move(body_);
  }

 private:
  using Position = std::tuple<uint32_t, uint32_t, uint32_t>;

  void ParseScope(uint32_t parent) {
    const Lexer::Nested nested(lexer_);
    const auto scope = static_cast<uint32_t>(body_.scopes.size());
    body_.scopes.push_back({.parent = parent});
    lexer_.Expect("{");
    while (!lexer_.AtEnd() && !lexer_.At("}")) ParseStatement(scope);
    lexer_.Expect("}");
  }

  void ParseStatement(uint32_t scope) {
    if (lexer_.Accept(";")) return;
    if (lexer_.At("{")) return ParseScope(scope);
    if (lexer_.Accept(".loc")) return ParseLocation();
    if (lexer_.Accept(".pragma")) return lexer_.SkipPast(";");
    if (lexer_.At(Token::Kind::kDirective)) {
      const size_t first = body_.declarations.size();
      declarations_.ParseStatement(ParseLinkage(lexer_), body_.declarations);
      return Declare(scope, first);
    }

    Instruction instruction{.scope = scope, .location = location_};
    if (lexer_.Accept("@")) {
      const bool negated = lexer_.Accept("!");
      instruction.guard = {
          .kind = Operand::Kind::kName, .negated = negated, .name = lexer_.ExpectWord()};
    }
    instruction.mnemonic = lexer_.ExpectWord();
    if (!instruction.guard && lexer_.Accept(":")) return ParseLabel(scope, instruction.mnemonic);
    in_call_ = instruction.Opcode() == "call";
    instruction.operands = ParseOperands(";");
    body_.instructions.push_back(std::move(instruction));
  }

  // Enters the declarations from `first` on.
  void Declare(uint32_t scope, size_t first) {
    for (size_t i = first; i < body_.declarations.size(); ++i) {
      const Declaration& declaration = body_.declarations[i];
      Scope& names = body_.scopes[scope];
      (declaration.name_count ? names.name_ranges : names.declarations)[declaration.name] = i;
    }
  }

  void ParseLabel(uint32_t scope, llvm::StringRef name) {
    // A call's own operands say all that its prototype does.
    if (lexer_.Accept(".callprototype") || lexer_.Accept(".calltargets")) {
      return lexer_.SkipPast(";");
    }
    if (lexer_.Accept(".branchtargets")) {
      std::vector<llvm::StringRef>& targets = body_.scopes[scope].branch_targets[name];
      do {
        targets.push_back(lexer_.ExpectWord());
      } while (lexer_.Accept(","));
      return lexer_.Expect(";");
    }
    if (!body_.scopes[scope].labels.try_emplace(name, body_.instructions.size()).second) {
      lexer_.Fail("the label " + name + " is defined twice");
    }
  }

  Position ParsePosition() {
    const auto number = [&] { return ParseUnsigned(lexer_, UINT32_MAX, "a source position"); };
    return Position{number(), number(), number()};
  }

  void ParseLocation() {
    const bool in_assembly = InInlineAssembly();
    const Position position = ParsePosition();
    Location location;
    std::tie(location.file, location.line, location.column) = position;
    while (lexer_.Accept(",")) {
      if (lexer_.Accept("function_name")) {
        location.name_label = lexer_.Next().text;
        location.name_offset = ParseOffset(lexer_);
      } else {
        lexer_.Expect("inlined_at");
        location.inlined_at = CallerAt(ParsePosition());
        location.depth = body_.locations[*location.inlined_at].depth + 1;
      }
    }
    // LLVM numbers the lines of inline assembly as if each had a line of its own in the source.
    if (in_assembly && location.file == outside_.file && location.column == outside_.column) return;
    if (!in_assembly) outside_ = location;
    if (location.depth > kMaxInlinedFrames) {
      location_ = location.inlined_at;
      return;
    }
    const uint32_t index = Add(position, location);
    // Line 0 marks code that the compiler moved or merged. The line before it is the best guess.
    if (location.line != 0) location_ = index;
  }

  // Only comments tell.
  bool InInlineAssembly() {
    const char* next = lexer_.Peek().text.begin();
    if (next < scanned_) return false;
    const llvm::StringRef passed(scanned_, next - scanned_);
    scanned_ = next;
    if (const size_t last = passed.rfind(" inline asm"); last != llvm::StringRef::npos) {
      in_assembly_ = passed.take_front(last).ends_with("// begin");
    }
    return in_assembly_;
  }

  // A caller is named by its position alone, which means the latest .loc that had it.
  uint32_t CallerAt(const Position& position) {
    const auto found = latest_.find(position);
    if (found != latest_.end()) return found->second;
    const auto [file, line, column] = position;
    return Add(position, {.file = file, .line = line, .column = column});
  }

  uint32_t Add(const Position& position, const Location& location) {
    body_.locations.push_back(location);
    return latest_[position] = body_.locations.size() - 1;
  }

  std::vector<Operand> ParseOperands(llvm::StringRef closer) {
    const Lexer::Nested nested(lexer_);
    std::vector<Operand> operands;
    if (lexer_.Accept(closer)) return operands;
    do {
      Operand operand = ParseOperand();
      if (lexer_.Accept("|")) {
        operand = {.kind = Operand::Kind::kPair, .elements = {std::move(operand), ParseOperand()}};
      }
      operands.push_back(std::move(operand));
    } while (lexer_.Accept(","));
    lexer_.Expect(closer);
    return operands;
  }

  Operand ParseOperand() {
    using Kind = Operand::Kind;
    if (lexer_.Accept("[")) return {.kind = Kind::kAddress, .elements = ParseOperands("]")};
    if (lexer_.Accept("{")) return {.kind = Kind::kVector, .elements = ParseOperands("}")};
    if (in_call_ && lexer_.Accept("("))
      return {.kind = Kind::kList, .elements = ParseOperands(")")};
    Operand operand{.negated = lexer_.Accept("!")};
    if (AtSymbol(lexer_)) {
      operand.kind = Kind::kName;
      operand.name = lexer_.Next().text;
      operand.literal.bits = ParseOffset(lexer_);
    } else {
      operand.literal = ParseConstant(lexer_);
    }
    return operand;
  }

  Lexer lexer_;
  DeclarationParser declarations_;
  Body body_;
  bool in_call_ = false;
  const char* scanned_;
  bool in_assembly_ = false;  // At `scanned_`.
  Location outside_;          // The latest that was not in inline assembly.
  std::optional<uint32_t> location_;
  std::map<Position, uint32_t> latest_;
};

}  // namespace

llvm::Expected<Body> ParseBody(const Unit& unit, const Function& function) {
  return BodyParser(unit, function).Parse();
}

}  // namespace devsan::ptx
