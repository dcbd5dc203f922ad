// The forms in which the APIs offer one call.
#pragma once

#include <tuple>
#include <utility>

#include "runtime/api/common/entry_point.h"
#include "runtime/calls/batched_copies.h"
#include "runtime/calls/graphs/nodes.h"
#include "runtime/calls/transfers.h"

namespace devsan::api {

template <auto kFunction, typename Kept>
struct Shortened;

template <typename... Parameters, Status (*kFunction)(Call&, Parameters...), size_t... kKept>
struct Shortened<kFunction, std::index_sequence<kKept...>> {
  using All = std::tuple<Parameters...>;

  static Status Serve(Call& call, std::tuple_element_t<kKept, All>... given) {
    All all{};
    ((std::get<kKept>(all) = given), ...);
    return std::apply([&](Parameters... arguments) { return kFunction(call, arguments...); }, all);
  }

  static Status Synchronously(Call& call, std::tuple_element_t<kKept, All>... given) {
    call.MakeSynchronous();
    return Serve(call, given...);
  }
};

template <typename... Parameters>
constexpr size_t CountParameters(Status (* /*function*/)(Call&, Parameters...)) {
  return sizeof...(Parameters);
}

// The call without its last parameters, which are then zero.
template <size_t kCount, auto kFunction>
using WithoutLast =
    Shortened<kFunction, std::make_index_sequence<CountParameters(kFunction) - kCount>>;

// What can be done with the operations that a Describe... function gives.
template <auto kDescribe>
struct Work;

template <typename... Parameters, Status (*kDescribe)(Call&, Operations&, Parameters...)>
struct Work<kDescribe> {
  static Status Enqueue(Call& call, Parameters... arguments, Handle stream) {
    Operations operations;
    DEVSAN_TRY(kDescribe(call, operations, arguments...));
    return call.Submit(stream, std::move(operations));
  }

  static Status Add(Call& call, GraphNode** result, Handle graph, NodeList after, size_t count,
                    Parameters... arguments) {
    Operations operations;
    DEVSAN_TRY(kDescribe(call, operations, arguments...));
    return AddNode(call, result, graph, after, count, std::move(operations));
  }

  // An edge's data can only let its ends overlap, which we need not allow.
  static Status AddWithEdgeData(Call& call, GraphNode** result, Handle graph, NodeList after,
                                const void* /*data*/, size_t count, Parameters... arguments) {
    return Add(call, result, graph, after, count, arguments...);
  }

  static Status Set(Call& call, GraphNode* node, Parameters... arguments) {
    Operations operations;
    DEVSAN_TRY(kDescribe(call, operations, arguments...));
    return ChangeNode(call, node, std::move(operations));
  }

  static Status SetInInstance(Call& call, Handle instance, GraphNode* node,
                              Parameters... arguments) {
    Operations operations;
    DEVSAN_TRY(kDescribe(call, operations, arguments...));
    return ChangeInstanceNode(call, instance, node, std::move(operations));
  }
};

template <Direction kDirection>
Status CopyOneWay(Call& call, Address to, Address from, size_t size, Handle stream) {
  return CopyBytes(call, to, from, size, kDirection, stream);
}

template <typename Value>
Status FillRowsOf(Call& call, Address to, size_t pitch, Value value, size_t width, size_t height,
                  Handle stream) {
  const RowFill fill{to, pitch, value, sizeof value, width, height};
  return Work<DescribeRowFill>::Enqueue(call, &fill, stream);
}

template <typename Value>
Status FillValues(Call& call, Address to, Value value, size_t count, Handle stream) {
  return FillRowsOf(call, to, 0, value, count, 1, stream);
}

// CUDA 12's forms can name the copy that failed, and we say that it was no particular one.
inline Status CopyBatchIn12(Call& call, const Address* to, const Address* from, const size_t* sizes,
                            size_t count, const CopyAttributes* attributes, const size_t* starts,
                            size_t attribute_count, size_t* failed, Handle stream) {
  if (failed != nullptr) *failed = SIZE_MAX;
  return CopyBatch(call, to, from, sizes, count, attributes, starts, attribute_count, stream);
}

inline Status CopyBoxBatchIn12(Call& call, size_t count, const BatchBox* boxes, size_t* failed,
                               uint64_t flags, Handle stream) {
  if (failed != nullptr) *failed = SIZE_MAX;
  return CopyBoxBatch(call, count, boxes, flags, stream);
}

// As CUDA 11 had it, and HIP still has.
inline Status UpdateIn11(Call& /*call*/, Handle instance, Handle graph, GraphNode** failed,
                         int* result) {
  constexpr int kTopologyChanged = 2;
  Status status = UpdateInstance(instance, graph);
  if (failed != nullptr) *failed = nullptr;
  if (result != nullptr) *result = status.code == Code::kGraphUpdateFailure ? kTopologyChanged : 0;
  return status;
}

inline Status Initialize(Call& call, unsigned flags) {
  DEVSAN_TRY(NeedFlags(flags, 0));
  return call.ActOn(0);
}

// For a function that has nothing to do here.
inline int Succeed() { return 0; }

}  // namespace devsan::api
