// GoogleTest assertions about what devsan finds. They need no library beyond GoogleTest.
//
//   EXPECT_DEVICE_CLEAN(scale<<<4, 256>>>(data, n));
//   EXPECT_DEVICE_FINDING(devsan::IsKind(devsan::Kind::kOutOfBounds), scale<<<5, 256>>>(data, n));
//
// Each waits for the statement's device work, has an ASSERT_ form and takes << messages. Each
// fails in a program that devsan is not checking.
#ifndef DEVSAN_GTEST_H_
#define DEVSAN_GTEST_H_

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <ostream>
#include <sstream>
#include <string>
#include <utility>

#include "finding.h"

#if __has_include(<gmock/gmock-matchers.h>)
#include <gmock/gmock-matchers.h>
#endif

// Passes if the statement draws no finding, not even a warning.
#define EXPECT_DEVICE_CLEAN(...) DEVSAN_CHECK_(ADD_FAILURE, (#__VA_ARGS__), __VA_ARGS__)
#define ASSERT_DEVICE_CLEAN(...) DEVSAN_CHECK_(GTEST_FAIL, (#__VA_ARGS__), __VA_ARGS__)

// Passes if a finding matches. Those that match do not fail the process; any others still do.
#define EXPECT_DEVICE_FINDING(matcher, ...) \
  DEVSAN_CHECK_(ADD_FAILURE, (#__VA_ARGS__, matcher), __VA_ARGS__)
#define ASSERT_DEVICE_FINDING(matcher, ...) \
  DEVSAN_CHECK_(GTEST_FAIL, (#__VA_ARGS__, matcher), __VA_ARGS__)

// A loop and not a lambda, so that the statement means what it would mean by itself.
#define DEVSAN_CHECK_(fail, arguments, ...)                                                \
  for (::devsan::internal::Assertion devsan_assertion arguments; devsan_assertion.Next();) \
    if (devsan_assertion.RunsStatement()) {                                                \
      __VA_ARGS__;                                                                         \
    } else                                                                                 \
      fail() << devsan_assertion.Message()

namespace devsan {

using FindingMatcher = ::testing::Matcher<const DeviceFinding&>;

namespace internal {

class PredicateMatcher : public ::testing::MatcherInterface<const DeviceFinding&> {
 public:
  PredicateMatcher(std::string description, std::function<bool(const DeviceFinding&)> matches)
      : description_(std::move(description)), matches_(std::move(matches)) {}

  bool MatchAndExplain(const DeviceFinding& finding,
                       ::testing::MatchResultListener* /*listener*/) const override {
    return matches_(finding);
  }
  void DescribeTo(std::ostream* out) const override { *out << description_; }

 private:
  std::string description_;
  std::function<bool(const DeviceFinding&)> matches_;
};

template <typename Matcher>
std::string Description(const Matcher& matcher) {
  std::ostringstream text;
  matcher.DescribeTo(&text);
  return text.str();
}

inline FindingMatcher Matching(std::string description,
                               std::function<bool(const DeviceFinding&)> matches) {
  return FindingMatcher(new PredicateMatcher(std::move(description), std::move(matches)));
}

// One use of a macro: the statement runs in the first round, and a failure shows in the second.
class Assertion {
 public:
  explicit Assertion(const char* statement) : statement_(statement) {}
  Assertion(const char* statement, FindingMatcher expected)
      : statement_(statement), expected_(std::move(expected)), expects_finding_(true) {}

  bool Next() {
    ++round_;
    return round_ == 1 || (round_ == 2 && Fails());
  }
  bool RunsStatement() const { return round_ == 1; }
  const std::string& Message() const { return message_; }

 private:
  bool Fails() {
    bool matched = false;
    std::string others;
    const std::string gaps = capture_.End([&](const DeviceFinding& finding) {
      if (expects_finding_ && expected_.Matches(finding)) {
        matched = true;
        return capture::Verdict::kExpected;
      }
      others += finding.report;
      return expects_finding_ ? capture::Verdict::kUnclaimed : capture::Verdict::kReported;
    });
    if (gaps.empty() && (expects_finding_ ? matched : others.empty())) return false;
    message_ = std::string("Expected: ") + statement_ +
               (expects_finding_ ? " draws a finding that " + Description(expected_)
                                 : " draws no finding") +
               "\n  Actual: ";
    if (!gaps.empty()) message_ += "it could not be checked.\n" + gaps;
    if (!others.empty()) message_ += "it draws\n" + others;
    if (gaps.empty() && others.empty()) message_ += "it draws none.\n";
    return true;
  }

  const char* statement_;
  FindingMatcher expected_;
  bool expects_finding_ = false;
  Capture capture_;
  int round_ = 0;
  std::string message_;
};

class Listener : public ::testing::EmptyTestEventListener {
  void OnTestStart(const ::testing::TestInfo& /*test*/) override {
    capture_ = std::make_unique<Capture>();
  }

  void OnTestEnd(const ::testing::TestInfo& test) override {
    if (!capture_) return;
    std::string errors;
    const std::string gaps = capture_->End([&](const DeviceFinding& finding) {
      if (finding.is_error) errors += finding.report;
      return capture::Verdict::kUnclaimed;
    });
    capture_.reset();
    if (!errors.empty()) {
      ADD_FAILURE_AT(test.file(), test.line()) << "devsan found an error during this test:\n"
                                               << errors;
    }
    if (!gaps.empty() && !test.result()->Skipped()) {
      ADD_FAILURE_AT(test.file(), test.line()) << "devsan could not check all of this test:\n"
                                               << gaps;
    }
  }

  std::unique_ptr<Capture> capture_;
};

}  // namespace internal

inline FindingMatcher IsKind(Kind kind) {
  return internal::Matching(std::string("is ") + NameOf(kind),
                            [kind](const DeviceFinding& finding) { return finding.kind == kind; });
}

inline FindingMatcher IsError() {
  return internal::Matching("is an error",
                            [](const DeviceFinding& finding) { return finding.is_error; });
}

// `name` is a string or a matcher of one. Any form will do: simple, full or mangled.
inline FindingMatcher InKernel(const ::testing::Matcher<const std::string&>& name) {
  return internal::Matching("is in a kernel whose name " + internal::Description(name),
                            [name](const DeviceFinding& finding) {
                              return std::any_of(
                                  finding.kernel_names.begin(), finding.kernel_names.end(),
                                  [&](const std::string& form) { return name.Matches(form); });
                            });
}

// Any frame of any site that takes part will do, such as either side of a race.
inline FindingMatcher AtLine(const ::testing::Matcher<int>& line) {
  return internal::Matching(
      "is at a line that " + internal::Description(line), [line](const DeviceFinding& finding) {
        return std::any_of(
            finding.locations.begin(), finding.locations.end(),
            [&](const DeviceFinding::Location& at) { return line.Matches(at.line); });
      });
}

// Counts the faulty accesses that the finding merges.
inline FindingMatcher HasCount(const ::testing::Matcher<std::uint64_t>& count) {
  return internal::Matching(
      "has a count that " + internal::Description(count),
      [count](const DeviceFinding& finding) { return count.Matches(finding.count); });
}

// Fails any test during which an error occurs that no assertion expects. Call it before
// RUN_ALL_TESTS; a second call does nothing.
inline void InstallGTestListener() {
  static bool installed = false;
  if (!installed) ::testing::UnitTest::GetInstance()->listeners().Append(new internal::Listener);
  installed = true;
}

}  // namespace devsan

#endif  // DEVSAN_GTEST_H_
