#include "runtime/api/python/frame_layout.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>
#include <vector>

#include "runtime/api/python/cpython.h"
#include "support/file.h"

namespace devsan::api {
namespace {

constexpr uint64_t kWord = sizeof(uint64_t);
// How much of each is searched.
constexpr uint64_t kThreadSize = 32 * kWord;
constexpr uint64_t kHolderSize = 4 * kWord;
constexpr uint64_t kFrameSize = 16 * kWord;
constexpr uint64_t kObjectSize = 32 * kWord;

// Most words that the search follows are no pointers. The kernel says which, without a signal.
class GuardedMemory {
 public:
  bool IsReadable(uint64_t address, uint64_t size) {
    return address % kWord == 0 && IsReadablePage(address / kPage) &&
           IsReadablePage((address + size - 1) / kPage);
  }

  // Zero if it cannot be read.
  uint64_t Load(uint64_t address) { return IsReadable(address, kWord) ? LoadFrom(address) : 0; }

  std::optional<uint64_t> OffsetOf(uint64_t wanted, uint64_t object) {
    for (uint64_t offset = 0; wanted != 0 && offset < kObjectSize; offset += kWord) {
      if (Load(object + offset) == wanted) return offset;
    }
    return std::nullopt;
  }

 private:
  static constexpr uint64_t kPage = 4096;

  static std::array<int, 2> OpenPipe() {
    std::array<int, 2> ends{};
    return pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) == 0 ? ends : std::array{-1, -1};
  }

  bool IsReadablePage(uint64_t page) {
    const auto [entry, is_new] = pages_.try_emplace(page);
    if (is_new && page != 0)
      entry->second = write(sink_.descriptor(), reinterpret_cast<void*>(page * kPage), 1) == 1;
    return entry->second;
  }

  const std::array<int, 2> ends_ = OpenPipe();
  const File source_{ends_[0]};
  const File sink_{ends_[1]};
  std::map<uint64_t, bool> pages_;
};

// Gives what `use` makes of the attribute, or zero if there is none.
uint64_t WithAttribute(uint64_t object, const char* name, uint64_t (*use)(uint64_t)) {
  const uint64_t value =
      FindInPython<uint64_t(uint64_t, const char*)>("PyObject_GetAttrString")(object, name);
  const uint64_t result = value != 0 ? use(value) : 0;
  FindInPython<void(uint64_t)>("Py_DecRef")(value);
  FindInPython<void()>("PyErr_Clear")();
  return result;
}

// For one that its owner keeps alive.
uint64_t Attribute(uint64_t object, const char* name) {
  return WithAttribute(object, name, [](uint64_t value) { return value; });
}

struct KnownFrame {
  uint64_t code;
  int instruction;
};

std::vector<KnownFrame> FramesByTheApi() {
  const auto none = reinterpret_cast<uint64_t>(FindInPython<void>("_Py_NoneStruct"));
  auto* const to_number = FindInPython<uint64_t(uint64_t)>("PyLong_AsLong");
  std::vector<KnownFrame> frames;
  for (uint64_t frame = FindInPython<uint64_t()>("PyEval_GetFrame")(); frame != 0 && frame != none;
       frame = Attribute(frame, "f_back")) {
    frames.push_back(
        {Attribute(frame, "f_code"), static_cast<int>(WithAttribute(frame, "f_lasti", to_number))});
  }
  return frames;
}

class Search {
 public:
  std::optional<FrameLayout> Run() {
    constexpr size_t kFewestFrames = 3;
    if (known_.size() < kFewestFrames || !FindObjectFields()) return std::nullopt;
    const uint64_t thread = FindInPython<uint64_t()>("PyGILState_GetThisThreadState")();
    for (uint64_t& offset = layout_.frame_in_thread; offset < kThreadSize; offset += kWord) {
      const uint64_t target = memory_.Load(thread + offset);
      layout_.frame_in_holder.reset();
      if (FindFrameFields(target)) return layout_;
      for (uint64_t inner = 0; inner < kHolderSize; inner += kWord) {
        layout_.frame_in_holder = inner;
        if (FindFrameFields(memory_.Load(target + inner))) return layout_;
      }
    }
    return std::nullopt;
  }

 private:
  bool FindObjectFields() {
    constexpr int kDestructorSlot = 52;  // Py_tp_dealloc
    const uint64_t code = known_.front().code;
    const auto type = reinterpret_cast<uint64_t>(FindInPython<void>("PyCode_Type"));
    const auto find = [&](uint64_t& field, uint64_t wanted, uint64_t object) {
      const std::optional<uint64_t> offset = memory_.OffsetOf(wanted, object);
      field = offset.value_or(0);
      return offset.has_value();
    };
    // A function outside a class has the same string for both names.
    const auto method = std::ranges::find_if(known_, [](const KnownFrame& frame) {
      const uint64_t qualified = Attribute(frame.code, "co_qualname");
      return qualified != 0 && qualified != Attribute(frame.code, "co_name");
    });
    layout_.code_type = type;
    return find(layout_.type_in_object, type, code) &&
           find(layout_.destructor_in_type,
                FindInPython<uint64_t(uint64_t, int)>("PyType_GetSlot")(type, kDestructorSlot),
                type) &&
           find(layout_.file_in_code, Attribute(code, "co_filename"), code) &&
           (method == known_.end()
                ? find(layout_.name_in_code, Attribute(code, "co_name"), code)
                : find(layout_.name_in_code, Attribute(method->code, "co_qualname"), method->code));
  }

  uint64_t CodeOf(uint64_t frame) {
    return memory_.Load(frame + layout_.code_in_frame) & FrameLayout::kReferenceMask;
  }

  bool FindFrameFields(uint64_t innermost) {
    for (layout_.code_in_frame = 0; layout_.code_in_frame < kFrameSize;
         layout_.code_in_frame += kWord) {
      if (CodeOf(innermost) != known_.front().code) continue;
      for (layout_.caller_in_frame = 0; layout_.caller_in_frame < kFrameSize;
           layout_.caller_in_frame += kWord) {
        const std::vector<uint64_t> frames = FollowCallers(innermost);
        if (frames.size() == known_.size() && FindInstruction(frames)) return true;
      }
    }
    return false;
  }

  // Gives the frames of `known_` on the way, or none if the way is not safe to its end. The API
  // leaves out those that mark a call from C.
  std::vector<uint64_t> FollowCallers(uint64_t frame) {
    std::vector<uint64_t> frames;
    layout_.marker_code = 0;
    for (size_t steps = 0; frame != 0; frame = layout_.CallerOf(frame)) {
      if (++steps > 4 * known_.size() || !memory_.IsReadable(frame, kFrameSize)) return {};
      const uint64_t code = CodeOf(frame);
      if (code != 0 && !memory_.IsReadable(code + layout_.type_in_object, kWord)) return {};
      if (frames.size() < known_.size() && code == known_[frames.size()].code) {
        frames.push_back(frame);
      } else if (layout_.CodeOf(frame) != 0) {
        layout_.marker_code = code;
      }
    }
    return frames;
  }

  bool FindInstruction(const std::vector<uint64_t>& frames) {
    const auto fits = [&] {
      return std::ranges::equal(frames, known_, [&](uint64_t frame, const KnownFrame& known) {
        return layout_.InstructionOf(frame, known.code) == known.instruction;
      });
    };
    layout_.get_instruction = FindInPython<int(uint64_t)>("PyUnstable_InterpreterFrame_GetLasti");
    if (layout_.get_instruction != nullptr) return fits();
    for (uint64_t offset = 0; offset + kWord <= kFrameSize; offset += sizeof(int32_t)) {
      layout_.instruction_in_frame = offset;
      layout_.instructions_in_code.reset();
      if (fits()) return true;
      layout_.instructions_in_code =
          LoadFrom(frames.front() + offset) - known_.front().code - known_.front().instruction;
      if (fits()) return true;
    }
    return false;
  }

  const std::vector<KnownFrame> known_ = FramesByTheApi();
  GuardedMemory memory_;
  FrameLayout layout_;
};

}  // namespace

std::optional<FrameLayout> MeasureFrameLayout() { return Search().Run(); }

}  // namespace devsan::api
