#include "runtime/core/device.h"

#include <array>
#include <cstddef>
#include <cstring>
#include <utility>

namespace devsan {
namespace {

// Long enough for a host that is stopped in a debugger for a moment, or short of cores.
constexpr uint64_t kPatienceNs = 30'000'000'000;

DeviceLimits ReadLimits(Backend& backend) {
  const auto get = [&](int attribute) {
    return static_cast<uint32_t>(backend.Attribute(attribute).value_or(0));
  };
  const auto get_three = [&](int x) { return Dim3{get(x), get(x + 1), get(x + 2)}; };
  return {.block_threads = get(kMaxThreadsPerBlock),
          .block = get_three(kMaxBlockDimX),
          .grid = get_three(kMaxGridDimX),
          .shared_size = get(kMaxSharedMemoryPerBlock),
          .opt_in_shared_size = get(kMaxSharedMemoryPerBlockOptin),
          .multiprocessors = get(kMultiprocessorCount)};
}

template <typename T, typename Holder>
Failure Keep(Result<T> result, Holder& holder) {
  if (!result) return result.error();
  holder = std::move(*result);
  return std::nullopt;
}

}  // namespace

Device::Device(int index, std::unique_ptr<Backend> backend)
    : index_(index),
      backend_(std::move(backend)),
      is_virtual_(backend_->ShadowIsHostMemory()),
      architecture_(backend_->Target().architecture),
      limits_(ReadLimits(*backend_)) {}

Device::~Device() {
  if (ring_memory_) backend_->Free(*ring_memory_);
  if (state_) backend_->Free(*state_);
}

Failure Device::Open(uint64_t ring_records) {
  if (open_) return std::nullopt;
  Backend& backend = *backend_;
  const uint64_t ring_size = sizeof(abi::RingHeader) + ring_records * sizeof(abi::Record);
  if (!access_) DEVSAN_PASS_ON(Keep(DeviceAccess::Create(backend), access_));
  if (!state_access_) DEVSAN_PASS_ON(Keep(DeviceAccess::Create(backend), state_access_));
  if (!ring_memory_) {
    DEVSAN_PASS_ON(Keep(backend.Allocate(MemoryKind::kPinned, ring_size), ring_memory_));
  }
  if (!state_) {
    DEVSAN_PASS_ON(Keep(backend.Allocate(MemoryKind::kShadow, sizeof(abi::DeviceState)), state_));
  }
  pool_.emplace(backend, *access_);
  if (table_.emplace(backend).root() == nullptr) {
    return Error{ErrorKind::kOutOfMemory, "no memory is left for the table of allocations"};
  }

  // The virtual device's fresh pages are zero, and cost nothing until they are touched.
  auto* header = reinterpret_cast<abi::RingHeader*>(ring_memory_->address);
  std::memset(header, 0, is_virtual_ ? sizeof *header : ring_size);
  ring_.emplace(header, reinterpret_cast<abi::Record*>(header + 1), ring_records);

  static_assert(offsetof(abi::DeviceState, object_table) == 4 * sizeof(uint64_t));
  const auto ring = reinterpret_cast<uint64_t>(ring_memory_->data);
  const std::array<uint64_t, 5> fields = {ring, ring + sizeof(abi::RingHeader), ring_records,
                                          kPatienceNs, reinterpret_cast<uint64_t>(table_->root())};
  DEVSAN_PASS_ON(access_->WriteWords(reinterpret_cast<uint64_t*>(state_->data), fields));
  DEVSAN_PASS_ON(access_->Flush());
  open_ = true;
  return std::nullopt;
}

Result<uint64_t> Device::CountTickets() {
  const std::scoped_lock lock(state_mutex_);
  return state_access_->ReadWord(&state()->reserved);
}

Result<uint64_t> Device::CountDropped() {
  const std::scoped_lock lock(state_mutex_);
  return state_access_->ReadWord(&state()->dropped);
}

Result<uint64_t> Device::TakeTally(uint32_t index) {
  if (index >= abi::kTallies) return uint64_t{0};
  const std::scoped_lock lock(state_mutex_);
  abi::Tally* tally = &state()->tallies[index];
  Result<uint64_t> count = state_access_->ReadWord(&tally->count);
  // The key goes last, because another launch may claim the tally at once.
  const std::array<uint64_t, 1> zero{};
  Failure failure = state_access_->WriteWords(&tally->count, zero);
  if (!failure) failure = state_access_->WriteWords(&tally->key, zero);
  if (!failure) failure = state_access_->Flush();
  if (failure) return *failure;
  return count;
}

void Device::StopLaunchesBelow(uint32_t id) {
  auto* header = reinterpret_cast<abi::RingHeader*>(ring_memory_->address);
  __atomic_store_n(&header->stop_below, id, __ATOMIC_RELEASE);
  backend_->StopLaunches();
}

void Device::Fault(Code code, uint32_t launch) {
  uint64_t none = 0;
  fault_.compare_exchange_strong(none, uint64_t{launch} << 32 | static_cast<uint64_t>(code));
}

Status Device::Health() const {
  return Status::Reported(static_cast<Code>(static_cast<uint16_t>(fault_)));
}

bool Device::FaultedBefore(uint32_t launch) const {
  const uint64_t fault = fault_;
  return fault != 0 && fault >> 32 < launch;
}

void Device::SetReaches(int peer, bool reaches) {
  if (reaches) {
    peers_ |= uint64_t{1} << peer;
  } else {
    peers_ &= ~(uint64_t{1} << peer);
  }
}

}  // namespace devsan
