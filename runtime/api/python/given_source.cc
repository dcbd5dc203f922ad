// Lets a framework's adapter name source before the framework looks it up in its own disk cache.
#include "runtime/compilation/given_source.h"

#include <string>

#include "runtime/host/thread_state.h"

namespace devsan::api {

// Gives what WithKeptFile does. It holds until the thread's next call.
extern "C" [[gnu::visibility("default")]] const char* devsan_with_kept_file_v1(const char* text) {
  struct Answer {
    std::string text;
  };
  return (OfThisThread<Answer>().text = WithKeptFile("", text)).c_str();
}

}  // namespace devsan::api
