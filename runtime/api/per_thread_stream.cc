#include "runtime/api/per_thread_stream.h"

#include <utility>

extern "C" {
[[gnu::tls_model("initial-exec")]] thread_local bool per_thread_stream_requested = false;
}

#include "runtime/api/per_thread_stream.inc"

namespace devsan::api {

bool TakePerThreadStream() { return std::exchange(per_thread_stream_requested, false); }

}  // namespace devsan::api
