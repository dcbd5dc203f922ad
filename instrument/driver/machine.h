// What sanitizer-cc finds out about this machine: its compilers, its CUDA toolkit and its GPU.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "instrument/driver/arguments.h"

namespace devsan::driver {

// Searches PATH, unless `name` has a slash.
std::optional<std::filesystem::path> FindProgram(const std::string& name);

// The folder that holds devsan's bin/, lib/ and include/.
std::filesystem::path FindInstallation();

// The folder that holds nvvm/ and bin/ptxas.
std::optional<std::filesystem::path> FindCudaToolkit(const std::filesystem::path& compiler);
Words CudaIncludeFolders(const std::filesystem::path& toolkit);

// Zero if it is not clang.
int ClangMajorVersion(const std::filesystem::path& compiler);
bool CanLoadPlugin(const std::filesystem::path& clang, const std::filesystem::path& plugin);

// Of the first GPU: 90 for sm_90.
std::optional<int> GpuArchitecture();

}  // namespace devsan::driver
