// What sanitizer-cc finds out about this machine: its compilers, its toolkits and its GPU.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "instrument/driver/hip.h"

namespace devsan::driver {

// Searches PATH, unless `name` has a slash.
std::optional<std::filesystem::path> FindProgram(const std::string& name);

// The folder that holds devsan's bin/, lib/ and include/.
std::filesystem::path FindInstallation();

// The folder that holds nvvm/ and bin/ptxas.
std::optional<std::filesystem::path> FindCudaToolkit(const std::filesystem::path& compiler);
Words CudaIncludeFolders(const std::filesystem::path& toolkit);

// `named` is the folder that the arguments give, if any.
std::optional<HipHeaders> FindHipHeaders(const std::filesystem::path& compiler, const Words& named);

// Zero if it is not clang.
int ClangMajorVersion(const std::filesystem::path& compiler);
bool CanLoadPlugin(const std::filesystem::path& clang, const std::filesystem::path& plugin);

// Of the first GPU: 90 for sm_90.
std::optional<int> GpuArchitecture();
// Of the first AMD GPU: 0x90a for gfx90a.
std::optional<uint32_t> AmdGpu();

}  // namespace devsan::driver
