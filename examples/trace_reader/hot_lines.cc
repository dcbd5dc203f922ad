// Lists the source lines of kernels that move the most global memory, from a trace.
//
//   c++ -std=c++17 hot_lines.cc -I PREFIX/include -L PREFIX/lib -ldevsan-trace -pthread
//   sanitizer-run --record run.trace ./app
//   ./a.out run.trace [LAUNCHES]
//
// A GPU moves memory in sectors of 32 bytes. A line that uses little of what it moves is not
// coalesced.

#include <devsan/trace.h>
#include <unistd.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

namespace {

namespace trace = devsan::trace;

constexpr std::uint64_t kSectorSize = 32;

struct Traffic {
  std::uint64_t accesses = 0;
  std::uint64_t bytes_asked = 0;
  std::uint64_t bytes_moved = 0;
};

class HotLines : public trace::Listener {
 public:
  // Zero is for all of them.
  explicit HotLines(std::uint64_t launches) : last_launch_(launches != 0 ? launches : UINT64_MAX) {}

  void OnKernel(const trace::Kernel& kernel) override {
    for (const trace::Site& site : kernel.sites) {
      std::string name = kernel.name;
      if (!site.stack.empty()) {
        const trace::Place& place = site.stack.back();
        name = kernel.names[place.file] + ':' + std::to_string(place.line);
      }
      sites_[&site] = &lines_[name];
    }
  }

  void OnWarpAccess(const trace::WarpAccess& access) override {
    // The next launch may start before the end of this one is recorded.
    if (access.space != trace::Space::kGlobal || access.launch->id > last_launch_) return;
    sectors_.clear();
    for (int lane = 0; lane < 64; ++lane) {
      if ((access.lanes >> lane & 1) != 0) sectors_.push_back(access.addresses[lane] / kSectorSize);
    }
    Traffic& traffic = *sites_[access.site];
    traffic.accesses += sectors_.size();
    traffic.bytes_asked += sectors_.size() * access.site->size;
    std::sort(sectors_.begin(), sectors_.end());
    traffic.bytes_moved +=
        (std::unique(sectors_.begin(), sectors_.end()) - sectors_.begin()) * kSectorSize;
  }

  void OnLaunchEnd(const trace::LaunchEnd& end) override {
    if (end.launch->id == last_launch_) Stop();
  }

  void OnProgress(std::uint64_t bytes, std::uint64_t total_bytes) override {
    if (total_bytes != 0 && isatty(STDERR_FILENO) != 0)
      std::fprintf(stderr, "%3" PRIu64 "%%\r", 100 * bytes / total_bytes);
  }

  void Print() const {
    std::vector<std::pair<std::string, Traffic>> lines(lines_.begin(), lines_.end());
    std::stable_sort(lines.begin(), lines.end(), [](const auto& a, const auto& b) {
      return a.second.bytes_moved > b.second.bytes_moved;
    });
    std::printf("%12s %14s %5s  line\n", "accesses", "bytes moved", "used");
    for (const auto& [name, traffic] : lines) {
      if (traffic.bytes_moved == 0) break;
      const std::uint64_t used = std::min(traffic.bytes_asked, traffic.bytes_moved);
      std::printf("%12" PRIu64 " %14" PRIu64 " %4" PRIu64 "%%  %s\n", traffic.accesses,
                  traffic.bytes_moved, 100 * used / traffic.bytes_moved, name.c_str());
    }
  }

 private:
  std::uint64_t last_launch_;
  std::map<std::string, Traffic> lines_;
  std::map<const trace::Site*, Traffic*> sites_;
  std::vector<std::uint64_t> sectors_;
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2 && argc != 3) {
    std::fprintf(stderr, "usage: %s TRACE [LAUNCHES]\n", argv[0]);
    return 2;
  }
  HotLines lines(argc == 3 ? std::strtoull(argv[2], nullptr, 10) : 0);
  const trace::Totals totals = trace::Read(argv[1], lines);
  if (totals.outcome != trace::Outcome::kRefused) {
    lines.Print();
    std::printf("launches: %" PRIu64 ", accesses: %" PRIu64 ", bytes of trace: %" PRIu64 "\n",
                totals.launches, totals.accesses, totals.bytes);
  }
  if (totals.problem.empty()) return 0;
  std::fprintf(stderr, "%s\n", totals.problem.c_str());
  return 1;
}
