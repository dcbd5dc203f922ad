// With --default-stream per-thread, the headers rename each function that takes a stream.
#pragma once

namespace devsan::api {

// Whether the entry point that is running was reached by its other name. It answers once.
bool TakePerThreadStream();

}  // namespace devsan::api
