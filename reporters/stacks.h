// Which frame of a stack is to blame, and how frames are shown.
#pragma once

#include <string>
#include <string_view>

#include "reporters/report.h"

namespace devsan::report {

// Whether the frame is one of Python's, on the host.
bool IsScriptFrame(const Frame& frame);
// Whether the frame is in a library of the system, such as glibc, which may have source lines.
bool IsSystemFrame(const Frame& frame);
// Whether the frame has a source line outside the headers of CUDA, the compiler and the system, and
// outside the frameworks of Python.
bool IsUserFrame(const Frame& frame);
// The innermost user frame, else the innermost with a line, else the innermost; one of the system
// comes last. Null if none.
const Frame* BlamedFrame(const Stack& stack);
// The stack whose blamed frame is where the bug is reported.
const Stack& BlamedStack(const Bug& bug);
// Where the remark is reported.
const Stack& BlamedStack(const Remark& remark);

std::string_view BaseName(std::string_view path);
std::string DisplayPath(const std::string& path, const Style& style);
// FILE:LINE:COLUMN or MODULE+OFFSET, as far as it is known.
std::string DisplayLocation(const Frame& frame, const Style& style);
// FUNCTION at LOCATION.
std::string DisplayFrame(const Frame& frame, const Style& style);

}  // namespace devsan::report
