// The driver's functions that load and launch kernels.
#include <algorithm>
#include <cstdio>
#include <cstring>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "runtime/backends/gpu/stand_in/context.h"
#include "runtime/compilation/codegen_client.h"

using devsan::stand_in::InContext;

struct CUfunc_st {
  CUcontext context = nullptr;
  devsan::abi::KernelSignature signature;
  devsan::abi::KernelDescription description;
  std::shared_ptr<devsan::LoadedKernel> kernel;
  std::string header;  // The arguments up to the kernel's own parameters; see abi/launch.h.
  std::atomic<uint32_t> max_dynamic_shared_size = 0;
};

// Never unloaded.
struct CUmod_st {
  std::map<std::string, CUfunc_st> functions;
};

namespace devsan::stand_in {
namespace {

constexpr uint32_t kDefaultSharedSize = 48 << 10;
constexpr uint64_t kGridWorkspaceSize = 256;

Result<abi::CodegenReply> Compile(Backend& device, const std::string& ptx,
                                  const std::string& name) {
  static auto* const kClient = new CodegenClient(OwnFolder() / "devsan-codegen");
  return kClient->Run(Images({ptx}),
                      {.target = device.Target(), .kernel = name, .checks = abi::kNoChecks});
}

Result<std::vector<abi::ObjectView>> PlaceVariables(Backend& device,
                                                    const std::vector<abi::Variable>& variables) {
  std::vector<abi::ObjectView> views(variables.size());
  for (size_t i = 0; i < variables.size(); ++i) {
    if (variables[i].space == abi::Space::kShared) continue;
    Result<Memory> memory = device.Allocate(MemoryKind::kShadow, variables[i].size);
    if (!memory) return memory.error();
    std::ranges::copy(variables[i].initial_bytes, memory->data);
    views[i] = {.begin = memory->address, .size = memory->size, .data = memory->data};
  }
  for (size_t i = 0; i < variables.size(); ++i) {
    for (const auto [offset, target] : variables[i].relocations) {
      uint64_t pointer = 0;
      std::memcpy(&pointer, views[i].data + offset, sizeof(pointer));
      pointer += views[target].begin;
      std::memcpy(views[i].data + offset, &pointer, sizeof(pointer));
    }
  }
  return views;
}

// Like a real driver, it compiles every kernel at once, so that errors reach the caller's log.
Failure LoadModule(CUctx_st& context, const std::string& ptx, CUmod_st& module) {
  Backend& device = *context.device;
  Result<abi::CodegenReply> described = Compile(device, ptx, "");
  if (!described) return described.error();
  auto variables = PlaceVariables(device, described->module.variables);
  if (!variables) return variables.error();

  for (const abi::KernelSignature& signature : described->module.kernels) {
    Result<abi::CodegenReply> compiled = Compile(device, ptx, signature.name);
    if (!compiled) return compiled.error();
    auto kernel = device.Load(signature.name, compiled->kernel, compiled->image);
    if (!kernel) return kernel.error();
    CUfunc_st& function = module.functions[signature.name];
    function.context = &context;
    function.signature = signature;
    function.description = std::move(compiled->kernel);
    function.kernel = *kernel;
    function.max_dynamic_shared_size =
        kDefaultSharedSize - std::min(kDefaultSharedSize, function.description.static_shared_size);
    function.header.resize(sizeof(abi::Launch));
    for (const abi::Root& root : function.description.roots) {
      const bool is_variable = root.kind == abi::Root::Kind::kVariable;
      const abi::ObjectView view = is_variable ? (*variables)[root.index] : abi::ObjectView{};
      function.header.append(reinterpret_cast<const char*>(&view), sizeof(view));
    }
  }
  return {};
}

std::string PackArguments(const CUfunc_st& function, uint32_t shared_size, void** parameters) {
  std::string arguments = function.header;
  const abi::Launch launch = {.scratch_size = function.description.ScratchSize(shared_size),
                              .dynamic_shared_size = shared_size};
  std::memcpy(arguments.data(), &launch, sizeof(launch));
  arguments.resize(arguments.size() + function.signature.parameter_size);
  for (const auto [offset, size] : function.signature.parameters) {
    std::memcpy(&arguments[function.header.size() + offset], *parameters++, size);
  }
  return arguments;
}

// A GPU would hang or fault where the scheduler makes a record.
CUresult FaultOf(const abi::Record& record) {
  if (record.kind == abi::RecordKind::kDeadlocked) return CUDA_ERROR_LAUNCH_TIMEOUT;
  if (record.kind == abi::RecordKind::kStackOverflow) return CUDA_ERROR_HARDWARE_STACK_ERROR;
  return CUDA_ERROR_ILLEGAL_INSTRUCTION;
}

CUresult Launch(CUfunction function, LaunchRequest request, CUstream stream, void** parameters) {
  if (request.dynamic_shared_size > function->max_dynamic_shared_size ||
      (parameters == nullptr && !function->signature.parameters.empty())) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  request.kernel = function->kernel;
  request.arguments = PackArguments(*function, request.dynamic_shared_size, parameters);
  request.on_record = [context = function->context](const abi::Record& record) {
    context->fault = FaultOf(record);
  };
  return Submit(stream, [&](CUstream_st& to) {
    if (to.context != function->context) return CUDA_ERROR_INVALID_HANDLE;
    if (!request.cooperative) return StatusOf(to.work->Launch(std::move(request)));
    if (!to.grid_workspace) {
      Result<Memory> memory = to.context->device->Allocate(MemoryKind::kShadow, kGridWorkspaceSize);
      if (!memory) return StatusOf(memory.error());
      to.grid_workspace = *memory;
    }
    to.work->Fill(to.grid_workspace->data, 0, kGridWorkspaceSize, 1, 0);
    request.grid_workspace = to.grid_workspace->address;
    const CUresult status = StatusOf(to.work->Launch(std::move(request)));
    return status == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES ? CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE
                                                        : status;
  });
}

void WriteErrorLog(const std::string& message, std::span<CUjit_option> options, void** values) {
  const auto buffer = std::ranges::find(options, CU_JIT_ERROR_LOG_BUFFER);
  const auto size = std::ranges::find(options, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES);
  if (buffer == options.end() || size == options.end()) return;
  std::snprintf(static_cast<char*>(values[buffer - options.begin()]),
                reinterpret_cast<size_t>(values[size - options.begin()]), "%s", message.c_str());
}

}  // namespace
}  // namespace devsan::stand_in

CUresult cuModuleLoadDataEx(CUmodule* module, const void* ptx, unsigned option_count,
                            CUjit_option* options, void** values) {
  return InContext([&](CUctx_st& context) {
    auto loaded = std::make_unique<CUmod_st>();
    if (const auto failure =
            devsan::stand_in::LoadModule(context, static_cast<const char*>(ptx), *loaded)) {
      devsan::stand_in::WriteErrorLog(failure->message, {options, option_count}, values);
      return CUDA_ERROR_INVALID_PTX;
    }
    *module = loaded.release();
    return CUDA_SUCCESS;
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  const auto found = module->functions.find(name);
  if (found == module->functions.end()) return CUDA_ERROR_NOT_FOUND;
  *function = &found->second;
  return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) return CUDA_ERROR_NOT_SUPPORTED;
  if (value < 0 || function->kernel->Occupancy(1, value) == 0) return CUDA_ERROR_INVALID_VALUE;
  function->max_dynamic_shared_size = value;
  return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction function, int threads,
                                                     size_t shared_size) {
  const bool fits = shared_size <= function->max_dynamic_shared_size;
  *blocks = fits ? function->kernel->Occupancy(threads, shared_size) : 0;
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_size,
                        CUstream stream, void** parameters, void** extra) {
  if (extra != nullptr) return CUDA_ERROR_NOT_SUPPORTED;
  return devsan::stand_in::Launch(function,
                                  {.grid = {grid_x, grid_y, grid_z},
                                   .block = {block_x, block_y, block_z},
                                   .dynamic_shared_size = shared_size},
                                  stream, parameters);
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                                   unsigned grid_z, unsigned block_x, unsigned block_y,
                                   unsigned block_z, unsigned shared_size, CUstream stream,
                                   void** parameters) {
  return devsan::stand_in::Launch(function,
                                  {.grid = {grid_x, grid_y, grid_z},
                                   .block = {block_x, block_y, block_z},
                                   .dynamic_shared_size = shared_size,
                                   .cooperative = true},
                                  stream, parameters);
}
