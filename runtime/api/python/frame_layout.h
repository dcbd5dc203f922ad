// Where CPython keeps a thread's frames.
//
// Its API for frames needs the interpreter's lock, which a call of CUDA often comes without, and
// taking it could deadlock. But a thread's frames do not change while it runs C code, so it can
// read its own. The layout is private and differs in each version, so we measure it.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>

namespace devsan::api {

template <typename T = uint64_t>
T LoadFrom(uint64_t address) {
  T value;
  std::memcpy(&value, reinterpret_cast<const void*>(address), sizeof value);
  return value;
}

// All numbers are offsets in bytes.
struct FrameLayout {
  // Newer versions keep flags in the low bits of a frame's references.
  static constexpr uint64_t kReferenceMask = ~uint64_t{3};

  // Zero if the thread has none.
  uint64_t InnermostFrame(uint64_t thread) const {
    const uint64_t first = LoadFrom(thread + frame_in_thread);
    return frame_in_holder && first != 0 ? LoadFrom(first + *frame_in_holder) : first;
  }
  uint64_t CallerOf(uint64_t frame) const { return LoadFrom(frame + caller_in_frame); }
  // Zero for a frame that only marks a call from C.
  uint64_t CodeOf(uint64_t frame) const {
    const uint64_t code = LoadFrom(frame + code_in_frame) & kReferenceMask;
    return code != 0 && code != marker_code && LoadFrom(code + type_in_object) == code_type ? code
                                                                                            : 0;
  }
  // As `f_lasti` gives it.
  int InstructionOf(uint64_t frame, uint64_t code) const {
    if (get_instruction != nullptr) return get_instruction(frame);
    if (!instructions_in_code) return LoadFrom<int32_t>(frame + instruction_in_frame) * 2;
    return static_cast<int>(LoadFrom(frame + instruction_in_frame) - code - *instructions_in_code);
  }

  uint64_t frame_in_thread = 0;
  std::optional<uint64_t> frame_in_holder;  // Set if the thread points at a record in between.
  uint64_t caller_in_frame = 0;
  uint64_t code_in_frame = 0;

  int (*get_instruction)(uint64_t frame) = nullptr;  // From 3.12 on. It only reads.
  uint64_t instruction_in_frame = 0;
  std::optional<uint64_t> instructions_in_code;  // Set if the frame has a pointer, not an index.

  uint64_t code_type = 0;    // The address of PyCode_Type.
  uint64_t marker_code = 0;  // The address of what 3.12 runs in a frame that marks a call from C.
  uint64_t type_in_object = 0;
  uint64_t destructor_in_type = 0;
  uint64_t file_in_code = 0;
  uint64_t name_in_code = 0;
};

// Call it with the interpreter's lock, below a few frames of Python. It gives a layout only if that
// yields the very frames that the API does.
std::optional<FrameLayout> MeasureFrameLayout();

}  // namespace devsan::api
