// Gives source that the program holds as a string a file, for reports to quote. The file outlives
// the run, as does the code that a framework keeps on disk.
#pragma once

#include <string>
#include <string_view>

namespace devsan {

// The file's path, made of `name` and a digest. Empty if no folder can be written.
std::string KeepSource(std::string_view name, std::string_view text);

// Gives `text`, which is CUDA C++, with a #line directive that names such a file. It stays as it is
// if it has one already, or if the file called `name` holds it and is there to stay.
std::string WithKeptFile(std::string_view name, std::string_view text);

}  // namespace devsan
