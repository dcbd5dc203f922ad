#include "runtime/core/unseen_waits.h"

namespace devsan {

void NoteUnseenWait(Runtime& runtime) {
  Runtime::Lock lock = runtime.Enter();
  if (runtime.IsUnloading()) return;
  const Horizon idle = runtime.timeline.HorizonOfIdleQueues();
  if (idle.markers.empty()) return;
  // The program's next call reports a fault.
  static_cast<void>(runtime.HostWait(lock, idle, *runtime.devices.front()));
}

}  // namespace devsan
