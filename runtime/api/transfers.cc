// Copies, memsets and the addresses of variables.
#include "runtime/api/arrays.h"
#include "runtime/api/call.h"
#include "runtime/api/operations.h"
#include "runtime/api/session.h"
#include "runtime/core/transfer_calls.h"
#include "runtime/core/variables.h"

namespace devsan::api {
namespace {

constexpr Pace kSync = Pace::kSynchronous;
constexpr Pace kAsync = Pace::kAsynchronous;

Status FindSymbol(Call& call, const void* symbol, std::shared_ptr<Allocation>& variable) {
  if (const Symbol* known = TheModules().FindVariable(symbol)) {
    return FindVariable(call.runtime(), *known, call.device(), variable);
  }
  // A managed variable has one address on both sides.
  variable = call.runtime().allocations.Find(AddressOf(symbol), false);
  if (variable && variable->origin == Allocation::Origin::kModule && variable->IsHostVisible() &&
      variable->begin == AddressOf(symbol)) {
    return {};
  }
  return {Code::kInvalidSymbol, "the symbol is not a __device__ or __constant__ variable"};
}

// A box is one region if no rows lie between its layers, and else one region for each layer.
class Layers {
 public:
  Layers(const cudaPitchedPtr& memory, const cudaPos& corner, const cudaExtent& extent)
      : first_{
            AddressOf(memory.ptr) + (corner.z * memory.ysize + corner.y) * memory.pitch + corner.x,
            extent.width, extent.height, memory.pitch},
        rows_(memory.ysize),
        depth_(extent.depth) {}

  Status Check() const {
    constexpr size_t kMaxLayers = 1 << 20;
    if (depth_ > 1 && rows_ < first_.height) return InvalidValue("the height is more than ysize");
    if (!AreAdjacent() && depth_ > kMaxLayers) Refuse("a 3-D box may have at most 1048576 layers");
    return {};
  }
  bool AreAdjacent() const { return depth_ <= 1 || rows_ == first_.height; }
  Region All() const { return {first_.begin, first_.width, first_.height * depth_, first_.pitch}; }
  Region operator[](size_t layer) const {
    return {first_.Row(layer * rows_), first_.width, first_.height, first_.pitch};
  }

 private:
  Region first_;
  size_t rows_;
  size_t depth_;
};

// Has the current device's default stream wait for that of `ordinal`, or the other way round.
Status OrderWithDevice(Call& call, int ordinal, bool before) {
  Device* other = nullptr;
  DEVSAN_TRY(call.FindDevice(ordinal, other));
  if (other == &call.device()) return {};
  std::shared_ptr<Queue> first;
  std::shared_ptr<Queue> second;
  DEVSAN_TRY(DefaultQueue(call.runtime(), *other, first));
  DEVSAN_TRY(call.FindQueue(nullptr, second));
  if (!before) std::swap(first, second);
  const auto event = std::make_shared<Event>(Event{.device = first->device, .timed = false});
  DEVSAN_TRY(Enqueue(call.runtime(), first, RecordEvent{event}));
  return Enqueue(call.runtime(), second, AwaitEvent{event});
}

// The two devices whose memory a copy on the default stream joins, or nothing.
std::vector<int> DevicesJoinedBy(Call& call, const Region& to, const Region& from,
                                 cudaStream_t stream) {
  std::shared_ptr<Queue> queue;
  if (call.runtime().devices.size() == 1 || !call.FindQueue(stream, queue).ok() ||
      queue->kind != StreamKind::kDefault) {
    return {};
  }
  std::vector<int> devices;
  for (const uint64_t address : {to.begin, from.begin}) {
    const std::shared_ptr<Allocation> end = call.runtime().allocations.Find(address, false);
    if (!end || end->IsHostVisible()) return {};
    devices.push_back(end->device->index());
  }
  return devices[0] != devices[1] ? devices : std::vector<int>();
}

Status CopyRegions(Call& call, const Region& to, const Region& from, cudaMemcpyKind kind,
                   cudaStream_t stream, Pace pace) {
  Operations operations;
  DEVSAN_TRY(AddCopy(operations, to, from, kind));
  const std::vector<int> joined = DevicesJoinedBy(call, to, from, stream);
  for (const int device : joined) DEVSAN_TRY(OrderWithDevice(call, device, true));
  DEVSAN_TRY(call.Submit(stream, std::move(operations), pace));
  for (const int device : joined) DEVSAN_TRY(OrderWithDevice(call, device, false));
  return {};
}

Status CopyBytes(Call& call, void* to, const void* from, size_t size, cudaMemcpyKind kind,
                 cudaStream_t stream, Pace pace) {
  return CopyRegions(call, {AddressOf(to), size}, {AddressOf(from), size}, kind, stream, pace);
}

Status CopyBox(Call& call, const cudaMemcpy3DParms* copy, cudaStream_t stream, Pace pace) {
  Operations operations;
  DEVSAN_TRY(AddCopy(operations, copy));
  return call.Submit(stream, std::move(operations), pace);
}

Status CopySymbol(Call& call, const SymbolCopy& copy, cudaStream_t stream, Pace pace) {
  Operations operations;
  DEVSAN_TRY(AddCopy(operations, call, copy));
  return call.Submit(stream, std::move(operations), pace);
}

Status FillRegion(Call& call, const Region& to, int value, cudaStream_t stream, Pace pace) {
  return call.Submit(stream, {Fill{to, static_cast<uint8_t>(value)}}, pace);
}

Status FillBox(Call& call, const cudaPitchedPtr& memory, int value, const cudaExtent& extent,
               cudaStream_t stream, Pace pace) {
  const Layers layers(memory, {}, extent);
  DEVSAN_TRY(layers.Check());
  if (layers.AreAdjacent()) return FillRegion(call, layers.All(), value, stream, pace);
  Operations operations;
  for (size_t layer = 0; layer < extent.depth; ++layer) {
    operations.emplace_back(Fill{layers[layer], static_cast<uint8_t>(value)});
  }
  return call.Submit(stream, std::move(operations), pace);
}

Status CheckDevices(Call& call, int first, int second) {
  Device* device = nullptr;
  DEVSAN_TRY(call.FindDevice(first, device));
  return call.FindDevice(second, device);
}

}  // namespace

Status AddCopy(Operations& operations, const Region& to, const Region& from, cudaMemcpyKind kind) {
  if (static_cast<unsigned>(kind) > cudaMemcpyDefault) return {Code::kInvalidDirection};
  operations.emplace_back(
      Copy{.to = to,
           .from = from,
           .to_device = kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice,
           .from_device = kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice});
  return {};
}

Status AddCopy(Operations& operations, const cudaMemcpy3DParms* given) {
  DEVSAN_TRY(NeedPointer(given));
  cudaMemcpy3DParms copy = *given;
  DEVSAN_TRY(ResolveArrays(copy));
  const Layers to(copy.dstPtr, copy.dstPos, copy.extent);
  const Layers from(copy.srcPtr, copy.srcPos, copy.extent);
  DEVSAN_TRY(to.Check());
  DEVSAN_TRY(from.Check());
  if (to.AreAdjacent() && from.AreAdjacent()) {
    return AddCopy(operations, to.All(), from.All(), copy.kind);
  }
  for (size_t layer = 0; layer < copy.extent.depth; ++layer) {
    DEVSAN_TRY(AddCopy(operations, to[layer], from[layer], copy.kind));
  }
  return {};
}

Status AddCopy(Operations& operations, Call& call, const SymbolCopy& copy) {
  const cudaMemcpyKind with_host = copy.is_target ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost;
  if (copy.kind != with_host && copy.kind != cudaMemcpyDeviceToDevice &&
      copy.kind != cudaMemcpyDefault) {
    return {Code::kInvalidDirection, "the kind of copy has the variable on the host"};
  }
  std::shared_ptr<Allocation> variable;
  DEVSAN_TRY(FindSymbol(call, copy.symbol, variable));
  const Region inside{variable->begin + copy.offset, copy.size};
  const Region other{AddressOf(copy.other), copy.size};
  if (copy.size != 0 && copy.offset >= variable->size) {
    return ReportOverrun(call.runtime(), call.site(),
                         copy.is_target ? AccessType::kWrite : AccessType::kRead, inside,
                         *variable);
  }
  return copy.is_target ? AddCopy(operations, inside, other, copy.kind)
                        : AddCopy(operations, other, inside, copy.kind);
}

extern "C" {

cudaError_t cudaMemcpy(void* to, const void* from, size_t size, cudaMemcpyKind kind) {
  return Serve([&](Call& call) { return CopyBytes(call, to, from, size, kind, nullptr, kSync); });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return Serve([&](Call& call) { return CopyBytes(call, to, from, size, kind, stream, kAsync); });
}

cudaError_t cudaMemcpyPeer(void* to, int to_device, const void* from, int from_device,
                           size_t size) {
  return Serve([&](Call& call) {
    for (const int device : {to_device, from_device})
      DEVSAN_TRY(OrderWithDevice(call, device, true));
    DEVSAN_TRY(CopyBytes(call, to, from, size, cudaMemcpyDeviceToDevice, nullptr, kSync));
    for (const int device : {to_device, from_device})
      DEVSAN_TRY(OrderWithDevice(call, device, false));
    return Status();
  });
}

cudaError_t cudaMemcpyPeerAsync(void* to, int to_device, const void* from, int from_device,
                                size_t size, cudaStream_t stream) {
  return Serve([&](Call& call) {
    DEVSAN_TRY(CheckDevices(call, to_device, from_device));
    return CopyBytes(call, to, from, size, cudaMemcpyDeviceToDevice, stream, kAsync);
  });
}

cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                         size_t width, size_t height, cudaMemcpyKind kind) {
  return Serve([&](Call& call) {
    return CopyRegions(call, {AddressOf(to), width, height, to_pitch},
                       {AddressOf(from), width, height, from_pitch}, kind, nullptr, kSync);
  });
}

cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                              size_t width, size_t height, cudaMemcpyKind kind,
                              cudaStream_t stream) {
  return Serve([&](Call& call) {
    return CopyRegions(call, {AddressOf(to), width, height, to_pitch},
                       {AddressOf(from), width, height, from_pitch}, kind, stream, kAsync);
  });
}

cudaError_t cudaMemcpy3D(const cudaMemcpy3DParms* copy) {
  return Serve([&](Call& call) { return CopyBox(call, copy, nullptr, kSync); });
}

cudaError_t cudaMemcpy3DAsync(const cudaMemcpy3DParms* copy, cudaStream_t stream) {
  return Serve([&](Call& call) { return CopyBox(call, copy, stream, kAsync); });
}

cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* from, size_t size, size_t offset,
                               cudaMemcpyKind kind) {
  return Serve([&](Call& call) {
    return CopySymbol(call, {true, symbol, from, size, offset, kind}, nullptr, kSync);
  });
}

cudaError_t cudaMemcpyToSymbolAsync(const void* symbol, const void* from, size_t size,
                                    size_t offset, cudaMemcpyKind kind, cudaStream_t stream) {
  return Serve([&](Call& call) {
    return CopySymbol(call, {true, symbol, from, size, offset, kind}, stream, kAsync);
  });
}

cudaError_t cudaMemcpyFromSymbol(void* to, const void* symbol, size_t size, size_t offset,
                                 cudaMemcpyKind kind) {
  return Serve([&](Call& call) {
    return CopySymbol(call, {false, symbol, to, size, offset, kind}, nullptr, kSync);
  });
}

cudaError_t cudaMemcpyFromSymbolAsync(void* to, const void* symbol, size_t size, size_t offset,
                                      cudaMemcpyKind kind, cudaStream_t stream) {
  return Serve([&](Call& call) {
    return CopySymbol(call, {false, symbol, to, size, offset, kind}, stream, kAsync);
  });
}

cudaError_t cudaGetSymbolAddress(void** pointer, const void* symbol) {
  return Serve([&](Call& call) {
    std::shared_ptr<Allocation> variable;
    DEVSAN_TRY(FindSymbol(call, symbol, variable));
    return Give(pointer, PointerTo(variable->begin));
  });
}

cudaError_t cudaGetSymbolSize(size_t* size, const void* symbol) {
  return Serve([&](Call& call) {
    std::shared_ptr<Allocation> variable;
    DEVSAN_TRY(FindSymbol(call, symbol, variable));
    return Give(size, variable->size);
  });
}

cudaError_t cudaMemset(void* to, int value, size_t size) {
  return Serve(
      [&](Call& call) { return FillRegion(call, {AddressOf(to), size}, value, nullptr, kSync); });
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t size, cudaStream_t stream) {
  return Serve(
      [&](Call& call) { return FillRegion(call, {AddressOf(to), size}, value, stream, kAsync); });
}

cudaError_t cudaMemset2D(void* to, size_t pitch, int value, size_t width, size_t height) {
  return Serve([&](Call& call) {
    return FillRegion(call, {AddressOf(to), width, height, pitch}, value, nullptr, kSync);
  });
}

cudaError_t cudaMemset2DAsync(void* to, size_t pitch, int value, size_t width, size_t height,
                              cudaStream_t stream) {
  return Serve([&](Call& call) {
    return FillRegion(call, {AddressOf(to), width, height, pitch}, value, stream, kAsync);
  });
}

cudaError_t cudaMemset3D(cudaPitchedPtr to, int value, cudaExtent extent) {
  return Serve([&](Call& call) { return FillBox(call, to, value, extent, nullptr, kSync); });
}

cudaError_t cudaMemset3DAsync(cudaPitchedPtr to, int value, cudaExtent extent,
                              cudaStream_t stream) {
  return Serve([&](Call& call) { return FillBox(call, to, value, extent, stream, kAsync); });
}

}  // extern "C"
}  // namespace devsan::api
