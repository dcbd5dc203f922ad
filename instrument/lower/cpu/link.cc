#include "instrument/lower/cpu/link.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Object/ELF.h>
#include <llvm/Support/Endian.h>
#include <llvm/Support/LEB128.h>

#include <algorithm>
#include <string>
#include <utility>

namespace devsan {
namespace {

namespace elf = llvm::ELF;
using File = llvm::object::ELF64LEFile;
using Section = File::Elf_Shdr;
using Symbol = File::Elf_Sym;
using Relocation = File::Elf_Rela;
using llvm::cantFail;

// jmp *0(%rip), padded so that the slot after it is aligned.
constexpr llvm::StringLiteral kJumpThroughSlot =
    llvm::StringLiteral::withInnerNUL("\xff\x25\x02\x00\x00\x00\xcc\xcc");

llvm::Error InternalError(const llvm::Twine& what) {
  return llvm::createStringError("internal error: the kernel's machine code " + what);
}

// The object comes straight from LLVM, so reading it cannot fail.
class Linker {
 public:
  Linker(llvm::StringRef object, llvm::StringRef blank, LinkedObject& linked,
         llvm::StringMap<uint64_t>& globals)
      : file_(cantFail(File::create(object))),
        sections_(cantFail(file_.sections())),
        blank_(blank),
        linked_(linked),
        globals_(globals) {
    for (const Section& section : sections_) {
      if (section.sh_type != elf::SHT_SYMTAB) continue;
      symbols_ = cantFail(file_.symbols(&section));
      names_ = cantFail(file_.getStringTableForSymtab(section));
    }
  }

  llvm::Error Link() && {
    if (llvm::Error error = PlaceSections()) return error;
    llvm::DenseMap<uint64_t, uint64_t> frame_at;
    for (const Section& section : sections_) {
      if (section.sh_type != elf::SHT_RELA) continue;
      const Section& target = sections_[section.sh_info];
      const bool is_sizes = cantFail(file_.getSectionName(target)) == ".stack_sizes";
      for (const Relocation& relocation : cantFail(file_.relas(section))) {
        if (is_sizes) {
          // An entry is a function's address, then the size of its frame.
          const uint8_t* entry = Contents(target).bytes_begin() + relocation.r_offset;
          frame_at[OffsetOf(SymbolOf(relocation)) + relocation.r_addend] =
              llvm::decodeULEB128(entry + sizeof(uint64_t));
        } else if (offsets_.contains(section.sh_info)) {
          if (llvm::Error error = Apply(relocation, offsets_[section.sh_info])) return error;
        }
      }
    }
    for (const Symbol& symbol : symbols_) {
      if (symbol.isExternal() && !symbol.isUndefined()) globals_[NameOf(symbol)] = OffsetOf(symbol);
      if (symbol.getType() != elf::STT_FUNC || symbol.isUndefined()) continue;
      linked_.function_offsets[NameOf(symbol)] = OffsetOf(symbol);
      const auto frame = frame_at.find(OffsetOf(symbol));
      if (frame != frame_at.end()) linked_.frame_sizes[NameOf(symbol)] = frame->second;
    }
    return llvm::Error::success();
  }

 private:
  llvm::StringRef Contents(const Section& section) const {
    return llvm::toStringRef(cantFail(file_.getSectionContents(section)));
  }
  llvm::StringRef NameOf(const Symbol& symbol) const { return cantFail(symbol.getName(names_)); }
  const Symbol& SymbolOf(const Relocation& relocation) const {
    return symbols_[relocation.getSymbol(false)];
  }
  bool IsImport(const Symbol& symbol) const {
    return symbol.isUndefined() && NameOf(symbol) != blank_ && !globals_.contains(NameOf(symbol));
  }

  uint64_t Append(llvm::StringRef bytes, uint64_t alignment) {
    std::string& code = linked_.image.code;
    code.resize(llvm::alignTo(code.size(), std::max<uint64_t>(alignment, 1)));
    code += bytes;
    return code.size() - bytes.size();
  }

  uint64_t AppendWord(uint64_t value) {
    return Append({reinterpret_cast<const char*>(&value), sizeof(value)}, sizeof(value));
  }

  llvm::Error PlaceSections() {
    for (const auto [index, section] : llvm::enumerate(sections_)) {
      if ((section.sh_flags & elf::SHF_ALLOC) == 0 || section.sh_type == elf::SHT_X86_64_UNWIND) {
        continue;
      }
      const llvm::StringRef name = cantFail(file_.getSectionName(section));
      if ((section.sh_flags & elf::SHF_WRITE) != 0 && !name.starts_with(".data.rel.ro")) {
        return InternalError("has the writable section " + name);
      }
      offsets_[index] = Append(Contents(section), section.sh_addralign);
    }
    return llvm::Error::success();
  }

  // An import is called through a jump that lies just before its slot.
  uint64_t OffsetOf(const Symbol& symbol) {
    if (!symbol.isUndefined()) return offsets_[symbol.st_shndx] + symbol.st_value;
    if (IsImport(symbol)) return SlotOf(symbol) - kJumpThroughSlot.size();
    if (NameOf(symbol) != blank_) return globals_.at(NameOf(symbol));
    if (!linked_.blank_offset) linked_.blank_offset = AppendWord(0);
    return *linked_.blank_offset;
  }

  // Eight bytes that hold the symbol's address.
  uint64_t SlotOf(const Symbol& symbol) {
    if (!slots_.contains(&symbol)) {
      if (IsImport(symbol)) Append(kJumpThroughSlot, sizeof(uint64_t));
      const uint64_t slot = AppendWord(0);
      StoreAddress(slot, symbol, 0);
      slots_[&symbol] = slot;
    }
    return slots_[&symbol];
  }

  void StoreAddress(uint64_t place, const Symbol& symbol, int64_t addend) {
    const uint64_t value = (IsImport(symbol) ? 0 : OffsetOf(symbol)) + addend;
    llvm::support::endian::write64le(&linked_.image.code[place], value);
    linked_.image.relocations.push_back({place, IsImport(symbol) ? NameOf(symbol).str() : ""});
  }

  llvm::Error Apply(const Relocation& relocation, uint64_t section_offset) {
    const Symbol& symbol = SymbolOf(relocation);
    const uint64_t place = section_offset + relocation.r_offset;
    uint64_t target = 0;
    switch (const uint32_t type = relocation.getType(false)) {
      case elf::R_X86_64_64:
        StoreAddress(place, symbol, relocation.r_addend);
        return llvm::Error::success();
      case elf::R_X86_64_PC32:
      case elf::R_X86_64_PLT32:
        target = OffsetOf(symbol);
        break;
      case elf::R_X86_64_GOTPCREL:
      case elf::R_X86_64_GOTPCRELX:
      case elf::R_X86_64_REX_GOTPCRELX:
      case elf::R_X86_64_CODE_4_GOTPCRELX:
        target = SlotOf(symbol);
        break;
      default:
        return InternalError("has a relocation of type " + file_.getRelocationTypeName(type));
    }
    llvm::support::endian::write32le(&linked_.image.code[place],
                                     target + relocation.r_addend - place);
    return llvm::Error::success();
  }

  File file_;
  File::Elf_Shdr_Range sections_;
  File::Elf_Sym_Range symbols_;
  llvm::StringRef names_;
  llvm::StringRef blank_;
  llvm::DenseMap<size_t, uint64_t> offsets_;  // Of the sections that are in the image.
  llvm::DenseMap<const Symbol*, uint64_t> slots_;
  LinkedObject& linked_;
  llvm::StringMap<uint64_t>& globals_;  // Their offsets in the image.
};

}  // namespace

llvm::Expected<LinkedObject> LinkObjects(llvm::ArrayRef<std::string> objects,
                                         llvm::StringRef blank) {
  LinkedObject linked;
  llvm::StringMap<uint64_t> globals;
  for (const std::string& object : objects) {
    if (llvm::Error error = Linker(object, blank, linked, globals).Link()) return error;
  }
  return linked;
}

}  // namespace devsan
