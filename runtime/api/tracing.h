// The one Recorder of this process.
#pragma once

#include "runtime/trace/recorder.h"

namespace devsan::api {

// Null unless the companion wants the run's events. A forked child gets its own.
trace::Recorder* TheRecorder();
// Call at exit. It connects to nothing if nothing has been recorded.
void FinishRecording();

}  // namespace devsan::api
