#include "instrument/ptx/read/kept_ptx.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/Support/Format.h>
#include <llvm/Support/raw_ostream.h>

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "instrument/ptx/read/cubin.h"
#include "instrument/ptx/read/line_table.h"

namespace devsan::ptx {
namespace {

// In a cubin that can be linked, or was, a dot and a number follow.
constexpr llvm::StringLiteral kTextSection = ".nv_debug_ptx_txt";
// The whole text, which python/devsan/_triton/cubin.py adds.
constexpr llvm::StringLiteral kWholeTextSection = ".devsan_ptx";
constexpr llvm::StringLiteral kNamesLabel = "$devsan_names";

using Rows = std::vector<LineTable::Row>;

// One file's PTX, while its .loc directives are put back.
class KeptText {
 public:
  KeptText(llvm::StringRef bytes, const LineTable& source) : source_(&source) {
    bytes.split(lines_, '\0');
    run_starts_.resize(lines_.size());
    has_machine_code_.resize(lines_.size());
    bool between_statements = false;
    for (size_t i = 0; i < lines_.size(); ++i) {
      const llvm::StringRef code = CodeOn(i);
      const bool follows_blank = i > 0 && lines_[i - 1].empty();
      const bool starts_run = (follows_blank && between_statements) || i == 0;
      run_starts_[i] = starts_run ? i : run_starts_[i - 1];
      if (!code.empty()) between_statements = llvm::StringRef(";{}:").contains(code.back());
    }
  }

  // The machine code at `address` comes from this line of the PTX, and `rows` give its source.
  llvm::Error Locate(uint32_t line, uint64_t address, const Rows& rows) {
    const uint32_t index = line - 1;
    if (index >= lines_.size()) return DamagedCubin("its PTX is shorter than its line table says");
    if (lines_[index].empty()) return LostLine(line);
    has_machine_code_[index] = true;
    const auto here = std::ranges::equal_range(rows, address, {}, &LineTable::Row::address);
    if (here.end() == rows.begin()) return llvm::Error::success();
    // A function's own line comes first among the rows of its address, and its code's comes last.
    if (CodeOn(index) == "{") {
      const auto row = here.empty() ? here.end() - 1 : here.begin();
      directives_.try_emplace(index, Directives(rows, *row));
    } else if (const uint32_t start = run_starts_[index];
               start != 0 && !directives_.contains(start - 1)) {
      directives_[start - 1] = Directives(rows, *(here.end() - 1));
    }
    return llvm::Error::success();
  }

  // A run with no machine code is left with the line of the run before it. That must not be blamed
  // for an operation that ptxas merged or removed.
  void LocateRemovedOperations() {
    const std::string* own_line = nullptr;  // The function's.
    for (size_t index = 0; index < lines_.size(); ++index) {
      const llvm::StringRef line = lines_[index];
      if (line.contains(".entry") || line.contains(".func")) own_line = nullptr;
      if (own_line == nullptr && line == "{") own_line = DirectivesAt(index);
      const uint32_t start = run_starts_[index];
      if (start == 0 || !CanBeBlamed(line) || directives_.contains(start - 1)) continue;
      const std::string* merged = DirectivesOfMergedAccess(index);
      if (const std::string* best = merged != nullptr ? merged : own_line) {
        directives_[start - 1] = *best;
      }
    }
  }

  std::string Text() const {
    std::string text;
    llvm::raw_string_ostream out(text);
    auto next = directives_.begin();
    for (const auto& [index, line] : llvm::enumerate(lines_)) {
      if (next != directives_.end() && next->first == index) {
        out << CodeOn(index) << next++->second << '\n';
      } else {
        out << line << '\n';
      }
    }
    for (const auto& [path, number] : file_numbers_) {
      out << ".file " << number << " \"";
      for (const unsigned char c : path) out << llvm::format("\\%03o", c);
      out << "\"\n";
    }
    out << ".section .debug_str {\n" << kNamesLabel << ":\n";
    for (const unsigned char c : names_) out << ".b8 " << unsigned{c} << '\n';
    return text + "}\n";
  }

 private:
  struct Access {
    llvm::StringRef mnemonic;
    llvm::StringRef base;

    bool operator==(const Access&) const = default;
  };

  static llvm::Error LostLine(uint32_t line) {
    return llvm::createStringError(
        "the cubin's copy of the PTX lacks the instruction on line " + llvm::Twine(line) +
        ", as it does if a .loc precedes one on its line; give that .loc a line of its own, or "
        "load the PTX itself");
  }

  llvm::StringRef CodeOn(size_t index) const { return lines_[index].split("//").first.trim(); }

  std::optional<Access> AccessOn(size_t index) const {
    const llvm::StringRef line = lines_[index];
    if (!line.starts_with("ld.") && !line.starts_with("st.")) return std::nullopt;
    const llvm::StringRef address = line.split('[').second;
    return Access{line.substr(0, line.find_first_of(" \t")),
                  address.substr(0, address.find_first_of("+]"))};
  }

  static bool CanBeBlamed(llvm::StringRef line) {
    const auto [opcode, modifiers] = line.split('.');
    return !modifiers.starts_with("param") &&
           llvm::is_contained({"ld", "st", "atom", "red", "bar", "shfl", "vote", "match"}, opcode);
  }

  const std::string* DirectivesAt(size_t index) const {
    const auto found = directives_.find(index);
    return found != directives_.end() ? &found->second : nullptr;
  }

  // ptxas merges accesses to neighbouring words. The merged load has the first one's line, and the
  // merged store the last one's.
  const std::string* DirectivesOfMergedAccess(size_t index) const {
    constexpr size_t kMostLinesApart = 256;
    const std::optional<Access> access = AccessOn(index);
    for (size_t distance = 1; access && distance <= kMostLinesApart; ++distance) {
      const size_t other =
          access->mnemonic.starts_with("st.") ? index + distance : index - distance;
      if (other >= lines_.size() || lines_[other] == "}") break;
      if (has_machine_code_[other] && AccessOn(other) == access) {
        return DirectivesAt(run_starts_[other] - 1);
      }
    }
    return nullptr;
  }

  // For the row and each call that it was inlined into, from the outermost.
  std::string Directives(const Rows& rows, const LineTable::Row& row) {
    if (!row.caller) return " .loc " + Position(row);
    const LineTable::Row& caller = rows[*row.caller];
    const auto [name, is_new] = name_offsets_.try_emplace(row.function, names_.size());
    if (is_new) names_.append(row.function).push_back('\0');
    const size_t offset = name->second;
    return Directives(rows, caller) + " .loc " + Position(row) + ", function_name " +
           kNamesLabel.str() + "+" + std::to_string(offset) + ", inlined_at " + Position(caller);
  }

  std::string Position(const LineTable::Row& row) {
    // Far above the numbers in any .loc that did not begin its line, and so is still there.
    constexpr uint32_t kFirstFile = 1'000'000;
    const uint32_t file =
        file_numbers_.try_emplace(source_->files[row.file], kFirstFile + file_numbers_.size())
            .first->second;
    return std::to_string(file) + " " + std::to_string(row.line) + " 0";
  }

  const LineTable* source_;
  llvm::SmallVector<llvm::StringRef, 0> lines_;
  // Statements with no blank line between them had the same .loc. So one that has machine code
  // locates the others. This is the first line of each line's run.
  std::vector<uint32_t> run_starts_;
  std::vector<bool> has_machine_code_;
  std::map<uint32_t, std::string> directives_;  // By the line at whose end they go.
  llvm::MapVector<llvm::StringRef, uint32_t> file_numbers_;
  llvm::StringMap<size_t> name_offsets_;
  std::string names_;
};

using Texts = llvm::MapVector<llvm::StringRef, KeptText>;  // By section.

llvm::Error LocateAll(const LineTable& ptx, const LineTable& source, Texts& texts) {
  std::map<uint32_t, const Rows*> source_rows;
  for (const LineTable::Sequence& sequence : source.sequences) {
    source_rows.try_emplace(sequence.symbol, &sequence.rows);
  }
  const Rows none;  // For PTX that had no .loc.
  for (const LineTable::Sequence& sequence : ptx.sequences) {
    const Rows& rows = *source_rows.try_emplace(sequence.symbol, &none).first->second;
    for (const LineTable::Row& row : sequence.rows) {
      const llvm::StringRef section = ptx.files[row.file];
      const auto text = texts.find(section.empty() ? kTextSection : section);
      if (text == texts.end() || row.line == 0) continue;
      if (llvm::Error error = text->second.Locate(row.line, row.address, rows)) return error;
    }
  }
  return llvm::Error::success();
}

}  // namespace

llvm::Expected<KeptPtx> RecoverPtx(llvm::StringRef cubin) {
  llvm::Expected<Cubin> file = Cubin::Read(cubin);
  if (!file) return file.takeError();
  if (const llvm::StringRef whole = file->Contents(kWholeTextSection); !whole.empty()) {
    return KeptPtx{.texts = {whole.str()}};
  }
  LineTable source;
  Texts texts;
  for (const Cubin::Section& section : file->sections()) {
    if (section.name.starts_with(kTextSection)) {
      texts.insert({section.name, KeptText(section.bytes, source)});
    }
  }
  KeptPtx recovered;
  if (texts.empty()) return recovered;

  llvm::Expected<LineTable> ptx = LineTable::Read(*file, ".nv_debug_line_sass");
  if (!ptx) return ptx.takeError();
  if (llvm::Error error = LineTable::Read(*file, ".debug_line").moveInto(source)) return error;
  if (llvm::Error error = LocateAll(*ptx, source, texts)) return error;
  for (auto& [section, text] : texts) {
    text.LocateRemovedOperations();
    recovered.texts.push_back(text.Text());
  }
  for (const Cubin::Function& function : file->Functions()) {
    if (function.is_kernel) recovered.kernels.push_back(function.name.str());
  }
  return recovered;
}

}  // namespace devsan::ptx
