#include "runtime/trace/events.h"

#include "runtime/trace/fields.h"
#include "runtime/trace/wire.h"

namespace devsan::trace {

std::optional<RawEvent> TakeEvent(std::string_view& bytes) {
  RawEvent event;
  uint64_t process = 0;
  uint64_t size = 0;
  if (TakeVarint(bytes, event.kind) && TakeVarint(bytes, process) &&
      FromWire(process, event.process) && TakeVarint(bytes, size) &&
      TakeBytes(bytes, size, event.fields)) {
    return event;
  }
  return std::nullopt;
}

void AppendEvent(std::string& bytes, const RawEvent& event) {
  AppendVarint(bytes, event.kind);
  AppendVarint(bytes, event.process);
  AppendVarint(bytes, event.fields.size());
  bytes += event.fields;
}

template <typename T>
void Encode(const T& event, std::string& bytes) {
  AppendVarint(bytes, kKindOf<T>);
  AppendVarint(bytes, event.process);
  FieldWriter(bytes).Message(event);
}

template <typename T>
bool Decode(const RawEvent& raw, T& event) {
  event.process = raw.process;
  size_t budget = kMaxElements;
  return FieldReader::Read(raw.fields, event, budget);
}

#define DEVSAN_INSTANTIATE(number, Type)           \
  template void Encode(const Type&, std::string&); \
  template bool Decode(const RawEvent&, Type&);
DEVSAN_TRACE_EVENTS(DEVSAN_INSTANTIATE)

}  // namespace devsan::trace
