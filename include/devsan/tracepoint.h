// Marks the rest of a scope of host code as a range, which findings and timelines show.
//
//   void Step(int batch) {
//     DEVSAN_TRACEPOINT("training", "batch " + std::to_string(batch));
//
// The channel and the metadata are text, and may be left out. The label is the enclosing function's
// name, which reports shorten as they do a kernel's; without RTTI it is just __func__. In a program
// that is not being checked, this does nothing. Before glibc 2.34, link with -ldl.
#ifndef DEVSAN_TRACEPOINT_H_
#define DEVSAN_TRACEPOINT_H_

#include <dlfcn.h>

#include <string>

#ifdef __GXX_RTTI
#include <typeinfo>
// The name of a local class holds the mangled name of its function, even once that is inlined.
#define DEVSAN_INTERNAL_LOCAL_TYPE(here) typeid(here).name()
#else
#define DEVSAN_INTERNAL_LOCAL_TYPE(here) (static_cast<void>(sizeof(here)), nullptr)
#endif

#define DEVSAN_TRACEPOINT(...) DEVSAN_INTERNAL_TRACEPOINT(__COUNTER__, __VA_ARGS__)
#define DEVSAN_INTERNAL_TRACEPOINT(number, ...) DEVSAN_INTERNAL_NUMBERED(number, __VA_ARGS__)
#define DEVSAN_INTERNAL_NUMBERED(number, ...)                               \
  struct DevsanHere##number {};                                             \
  const ::devsan::Tracepoint devsan_tracepoint_##number(                    \
      DEVSAN_INTERNAL_LOCAL_TYPE(DevsanHere##number), __builtin_FUNCTION(), \
      ::devsan::Tracepoint::Details{__VA_ARGS__})

namespace devsan {

class Tracepoint {
 public:
  // It borrows the text, which may be a temporary.
  struct Text {
    Text(const char* text = "") : data(text) {}            // NOLINT(google-explicit-constructor)
    Text(const std::string& text) : data(text.c_str()) {}  // NOLINT(google-explicit-constructor)
    const char* data;
  };

  struct Details {
    explicit Details(Text channel_text = Text(), Text metadata_text = Text())
        : channel(channel_text.data), metadata(metadata_text.data) {}
    const char* channel;
    const char* metadata;
  };

  Tracepoint(const char* local_type, const char* function, Details details) {
    static const auto begin =
        reinterpret_cast<void (*)(const char*, const char*, const char*, const char*)>(
            dlsym(RTLD_DEFAULT, "devsan_tracepoint_begin_v1"));
    if (begin != nullptr) begin(local_type, function, details.channel, details.metadata);
  }
  Tracepoint(const Tracepoint&) = delete;
  Tracepoint& operator=(const Tracepoint&) = delete;
  ~Tracepoint() {
    static const auto end =
        reinterpret_cast<void (*)()>(dlsym(RTLD_DEFAULT, "devsan_tracepoint_end_v1"));
    if (end != nullptr) end();
  }
};

}  // namespace devsan

#endif  // DEVSAN_TRACEPOINT_H_
