#include "runtime/api/python/script_stacks.h"

#include <link.h>
#include <pthread.h>

#include <algorithm>
#include <bit>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "runtime/api/python/code_places.h"
#include "runtime/api/python/cpython.h"
#include "runtime/api/python/frame_layout.h"
#include "runtime/companion/script_frames.h"
#include "runtime/host/call_site.h"
#include "runtime/host/host_thread.h"
#include "runtime/host/interpreter.h"
#include "runtime/host/thread_state.h"

namespace devsan::api {
namespace {

// Most may be a framework's, which the companion leaves out.
constexpr size_t kMaxFrames = 1024;
constexpr size_t kMaxRememberedStacks = 1 << 14;

using Places = std::vector<CodePlace>;  // Innermost first.

struct HashOfPlaces {
  size_t operator()(const Places& places) const {
    uint64_t hash = 0;
    for (const CodePlace& place : places)
      hash = std::rotl(hash, 23) + (place.code + (place.instruction << 40)) * 0x9e3779b97f4a7c15;
    return hash;
  }
};

// A thread that waits while others do its work, as the caller of PyTorch's backward() does.
struct Loan {
  uint32_t lender;
  std::string borrowers;  // How their names start.
  SharedStack stack;
};

class ScriptStacks {
 public:
  ScriptStacks(const FrameLayout& layout, int (*is_finalizing)())
      : layout_(layout), code_places_(layout), is_finalizing_(is_finalizing) {}

  SharedStack OfCaller() {
    const Places& places = ReadPlaces();
    const std::scoped_lock lock(mutex_);
    SharedStack own = Intern(places);
    const SharedStack borrowed = Borrow();
    if (!own || !borrowed) return own ? own : borrowed;
    auto whole = std::make_shared<HostStack>(*own);
    whole->insert(whole->end(), borrowed->begin(), borrowed->end());
    return whole;
  }

  void BeginLoan(std::string borrowers) {
    const std::shared_ptr<const HostThread> thread = ThisThread();
    if (thread->name.starts_with(borrowers)) return;  // It does that work itself.
    const Places& places = ReadPlaces();
    const std::scoped_lock lock(mutex_);
    loans_.push_back({thread->id, std::move(borrowers), Intern(places)});
  }

  void EndLoan() {
    const std::scoped_lock lock(mutex_);
    const auto last =
        std::ranges::find(loans_.rbegin(), loans_.rend(), ThisThreadId(), &Loan::lender);
    if (last != loans_.rend()) loans_.erase(std::next(last).base());
  }

  // Other code may get its address.
  void Forget(uint64_t code) {
    const std::scoped_lock lock(mutex_);
    if (words_.erase(code) != 0) stacks_ = {};
  }

  // Nobody waits for anything while holding it, so a fork can wait for it.
  std::mutex& mutex() { return mutex_; }

 private:
  const Places& ReadPlaces() const {
    auto& places = OfThisThread<Places>();
    places.clear();
    // The main thread ends the interpreter, and frees the states of others that still run.
    const bool may_be_freed = is_finalizing_() != 0 && pthread_self() != main_thread_;
    const uint64_t thread = may_be_freed ? 0 : get_thread_();
    for (uint64_t frame = thread != 0 ? layout_.InnermostFrame(thread) : 0;
         frame != 0 && places.size() < kMaxFrames; frame = layout_.CallerOf(frame)) {
      if (const uint64_t code = layout_.CodeOf(frame))
        places.push_back({code, layout_.InstructionOf(frame, code)});
    }
    return places;
  }

  SharedStack Intern(const Places& places) {
    if (places.empty()) return nullptr;
    if (const auto known = stacks_.find(places); known != stacks_.end()) return known->second;
    HostStack stack;
    for (const CodePlace& place : places) {
      const auto [word, is_new] = words_[place.code].try_emplace(place.instruction);
      if (is_new)
        word->second = companion::WordFor(code_places_.Describe(place, &place == &places.back()));
      stack.push_back(word->second);
    }
    if (stacks_.size() == kMaxRememberedStacks) stacks_.clear();
    return stacks_[places] = std::make_shared<const HostStack>(std::move(stack));
  }

  // Null also if several threads wait at different places, since it is not known whose work this
  // is.
  SharedStack Borrow() const {
    if (loans_.empty()) return nullptr;
    const std::shared_ptr<const HostThread> thread = ThisThreadLately();
    const Loan* chosen = nullptr;
    for (const Loan& loan : loans_) {
      if (!thread->name.starts_with(loan.borrowers)) continue;
      if (chosen != nullptr && chosen->lender != loan.lender &&
          Frames(chosen->stack) != Frames(loan.stack))
        return nullptr;
      chosen = &loan;
    }
    return chosen != nullptr ? chosen->stack : nullptr;
  }

  const FrameLayout layout_;
  const CodePlaces code_places_;
  int (*const is_finalizing_)();
  const pthread_t main_thread_ = pthread_self();
  uint64_t (*const get_thread_)() = FindInPython<uint64_t()>("PyGILState_GetThisThreadState");

  std::mutex mutex_;
  std::unordered_map<uint64_t, std::map<int64_t, uint64_t>> words_;  // By code and instruction.
  std::unordered_map<Places, SharedStack, HashOfPlaces> stacks_;
  std::vector<Loan> loans_;
};

ScriptStacks* stacks = nullptr;  // Set before the interpreter has threads, and never destroyed.
void (*destroy_code)(uint64_t code) = nullptr;

void WatchEndsOfCode(const FrameLayout& layout) {
  auto* slot =
      reinterpret_cast<decltype(destroy_code)*>(layout.code_type + layout.destructor_in_type);
  destroy_code = std::exchange(*slot, [](uint64_t code) {
    stacks->Forget(code);
    destroy_code(code);
  });
}

// Widens the range, which starts as one address, to the segment that holds it.
void WidenToSegment(Interpreter& interpreter) {
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t, void* argument) {
        auto& range = *static_cast<Interpreter*>(argument);
        for (const Elf64_Phdr& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
          const uint64_t begin = object->dlpi_addr + segment.p_vaddr;
          if (segment.p_type != PT_LOAD || range.begin - begin >= segment.p_memsz) continue;
          range.begin = begin;
          range.end = begin + segment.p_memsz;
          return 1;
        }
        return 0;
      },
      &interpreter);
}

}  // namespace

void FollowScriptStacks() {
  const bool is_before_3_10 = FindInPython<void>("Py_NewRef") == nullptr;
  if (stacks != nullptr || is_before_3_10) return;
  auto* is_finalizing = FindInPython<int()>("Py_IsFinalizing");
  if (is_finalizing == nullptr) is_finalizing = FindInPython<int()>("_Py_IsFinalizing");
  const std::optional<FrameLayout> layout = MeasureFrameLayout();
  if (!layout || is_finalizing == nullptr) return;
  stacks = new ScriptStacks(*layout, is_finalizing);
  WatchEndsOfCode(*layout);
  const auto unlock = [] { stacks->mutex().unlock(); };
  pthread_atfork([] { stacks->mutex().lock(); }, unlock, unlock);

  static Interpreter interpreter{
      .script_stack = [] { return stacks->OfCaller(); },
      .begin = reinterpret_cast<uint64_t>(FindInPython<void>("PyObject_Call"))};
  WidenToSegment(interpreter);
  SetInterpreter(&interpreter);
}

// Between these two, the caller's frames end the stacks of threads whose names start with
// `borrowers`.
extern "C" [[gnu::visibility("default")]] void devsan_begin_lending_stack_v1(
    const char* borrowers) {
  if (stacks != nullptr) stacks->BeginLoan(borrowers);
}

extern "C" [[gnu::visibility("default")]] void devsan_end_lending_stack_v1() {
  if (stacks != nullptr) stacks->EndLoan();
}

}  // namespace devsan::api
