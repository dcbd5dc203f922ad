// The benchmarks' inputs, expected results and command line, for both CUDA and OpenCL.
//
// Every kernel takes (a, b, out, n), and every element is 32 bits. Floats hold small whole numbers,
// so results are exact in any order of summation.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <string>
#include <vector>

namespace benchmarks {

constexpr uint32_t kBlock = 256;
constexpr uint32_t kTile = 16;
constexpr uint32_t kBins = 256;
constexpr uint32_t kKeysPerThread = 16;

using Words = std::vector<uint32_t>;

struct Size {
  const char* name;
  uint32_t side;  // The other kernels have its square as their number of elements.
  uint32_t matrix;
};

constexpr Size kSizes[] = {{"small", 64, 32}, {"cpu", 512, 128}, {"gpu", 4096, 1024}};

struct Problem {
  uint32_t n;
  uint32_t threads;    // Along each dimension.
  bool square;         // Tiles in two dimensions, or else blocks in one.
  Words a, b, out;     // `out` as it is before each launch.
  Words expected_out;  // And after it.
};

inline uint32_t FloatBits(uint32_t number) {
  const auto value = static_cast<float>(number);
  uint32_t bits = 0;
  std::memcpy(&bits, &value, sizeof(bits));
  return bits;
}

inline uint32_t Noise(uint32_t i) {
  i = (i ^ i >> 15) * 0x2c1b3c6dU;
  i = (i ^ i >> 12) * 0x297a2d39U;
  return i ^ i >> 15;
}

inline uint32_t Digit(uint32_t i) { return Noise(i) % 10; }
inline uint32_t FloatDigit(uint32_t i) { return FloatBits(Digit(i)); }

template <typename Function>
Words Tabulate(uint32_t count, Function function) {
  Words words(count);
  for (uint32_t i = 0; i < count; ++i) words[i] = function(i);
  return words;
}

inline Problem Saxpy(const Size& size) {
  const uint32_t n = size.side * size.side;
  const Words expected = Tabulate(n, [](uint32_t i) { return FloatBits(2 * Digit(i) + 1); });
  return {n, n, false, Tabulate(n, FloatDigit), {0}, Words(n, FloatBits(1)), expected};
}

inline Problem Stencil(const Size& size) {
  const uint32_t n = size.side;
  const Words expected = Tabulate(n * n, [n](uint32_t i) {
    if (i % n == 0 || i % n == n - 1 || i < n || i >= n * n - n) return FloatDigit(i);
    return FloatBits(4 * Digit(i) + Digit(i - 1) + Digit(i + 1) + Digit(i - n) + Digit(i + n));
  });
  return {n, n, true, Tabulate(n * n, FloatDigit), {0}, Words(n * n), expected};
}

inline Problem Reduction(const Size& size) {
  const uint32_t n = size.side * size.side;
  const Words expected = Tabulate(n / kBlock, [](uint32_t block) {
    uint32_t sum = 0;
    for (uint32_t i = 0; i < kBlock; ++i) sum += Digit(block * kBlock + i);
    return FloatBits(sum);
  });
  return {n, n, false, Tabulate(n, FloatDigit), {0}, Words(n / kBlock), expected};
}

// Rows of `a` repeat after 5 and columns of `b` after 7, so the product has only 35 values.
inline Problem Matmul(const Size& size) {
  const uint32_t n = size.matrix;
  const auto left = [](uint32_t row, uint32_t k) { return Digit(k * 5 + row % 5); };
  const auto right = [](uint32_t k, uint32_t column) { return Digit(k * 7 + column % 7); };
  const Words products = Tabulate(35, [&](uint32_t i) {
    uint32_t sum = 0;
    for (uint32_t k = 0; k < n; ++k) sum += left(i / 7, k) * right(k, i % 7);
    return FloatBits(sum);
  });
  const Words a = Tabulate(n * n, [&](uint32_t i) { return FloatBits(left(i / n, i % n)); });
  const Words b = Tabulate(n * n, [&](uint32_t i) { return FloatBits(right(i / n, i % n)); });
  const Words expected =
      Tabulate(n * n, [&](uint32_t i) { return products[i / n % 5 * 7 + i % n % 7]; });
  return {n, n, true, a, b, Words(n * n), expected};
}

inline Problem Histogram(const Size& size) {
  const uint32_t n = size.side * size.side;
  const Words keys = Tabulate(n, Noise);
  Words expected(kBins);
  for (const uint32_t key : keys) ++expected[key % kBins];
  return {n, n / kKeysPerThread, false, keys, {0}, Words(kBins), expected};
}

inline Problem Gather(const Size& size) {
  const uint32_t n = size.side * size.side;
  const Words indices = Tabulate(n, [n](uint32_t i) { return Noise(i) % n; });
  const Words expected = Tabulate(n, [&](uint32_t i) { return FloatDigit(indices[i]); });
  return {n, n, false, Tabulate(n, FloatDigit), indices, Words(n), expected};
}

inline Problem Scan(const Size& size) {
  const uint32_t n = size.side * size.side;
  uint32_t sum = 0;
  const Words expected =
      Tabulate(n, [&](uint32_t i) { return sum = Digit(i) + (i % kBlock == 0 ? 0 : sum); });
  return {n, n, false, Tabulate(n, Digit), {0}, Words(n), expected};
}

// `out` holds the bins, then their locks.
inline Problem Lock(const Size& size) {
  const uint32_t n = size.side * size.side / 16;
  const Words keys = Tabulate(n, Noise);
  Words expected(size_t{2} * kBins);
  for (uint32_t i = 0; i < n; i += 32) expected[keys[i] % kBins] += keys[i];
  return {n, n, false, keys, {0}, Words(size_t{2} * kBins), expected};
}

struct Benchmark {
  const char* name;
  Problem (*make)(const Size&);
};

constexpr Benchmark kBenchmarks[] = {
    {"saxpy", Saxpy},         {"stencil", Stencil}, {"reduction", Reduction}, {"matmul", Matmul},
    {"histogram", Histogram}, {"gather", Gather},   {"scan", Scan},           {"lock", Lock},
};

struct Options {
  Size size = kSizes[1];
  std::string kernel = "all";
  int warm_ups = 1;
  int repeats = 5;
};

inline Options ParseOptions(int argc, char** argv) {
  Options options;
  bool valid = argc % 2 == 1;
  for (int i = 1; valid && i < argc; i += 2) {
    const std::string flag = argv[i];
    const std::string value = argv[i + 1];
    const auto is_named = [&](const auto& entry) { return value == entry.name; };
    const Size* size = std::find_if(std::begin(kSizes), std::end(kSizes), is_named);
    const bool is_count = !value.empty() && value.size() < 7 &&
                          value.find_first_not_of("0123456789") == std::string::npos;
    if (flag == "--size" && size != std::end(kSizes)) {
      options.size = *size;
    } else if (flag == "--kernel") {
      options.kernel = value;
      valid =
          value == "all" || std::any_of(std::begin(kBenchmarks), std::end(kBenchmarks), is_named);
    } else if (flag == "--warm-ups" && is_count) {
      options.warm_ups = std::stoi(value);
    } else if (flag == "--repeats" && is_count) {
      options.repeats = std::stoi(value);
    } else {
      valid = false;
    }
  }
  if (valid && options.repeats > 0) return options;
  std::fprintf(stderr,
               "usage: %s [--size small|cpu|gpu] [--warm-ups N] [--repeats N] [--kernel all",
               argv[0]);
  for (const Benchmark& benchmark : kBenchmarks) std::fprintf(stderr, "|%s", benchmark.name);
  std::fprintf(stderr, "]\n");
  std::exit(2);
}

// Launches a kernel `count` times, leaves its output in `out`, and returns each launch's time in
// milliseconds. It returns no times if it lacks the kernel.
using Runner = std::function<std::vector<double>(const std::string& name, const Problem& problem,
                                                 int count, Words& out)>;

// Prints "NAME MEDIAN ms" for each kernel, and returns the exit status.
inline int RunAll(const Options& options, const Runner& run) {
  int status = 0;
  for (const Benchmark& benchmark : kBenchmarks) {
    if (options.kernel != "all" && options.kernel != benchmark.name) continue;
    const Problem problem = benchmark.make(options.size);
    Words out(problem.out.size());
    std::vector<double> times =
        run(benchmark.name, problem, options.warm_ups + options.repeats, out);
    if (times.empty()) continue;
    if (out != problem.expected_out) {
      std::fprintf(stderr, "%s: wrong result\n", benchmark.name);
      status = 1;
      continue;
    }
    std::sort(times.begin() + options.warm_ups, times.end());
    std::printf("%-10s %12.4f ms\n", benchmark.name, times[options.warm_ups + options.repeats / 2]);
    std::fflush(stdout);
  }
  return status;
}

}  // namespace benchmarks
