#include "runtime/compilation/code_cache.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "runtime/abi/codegen_service.h"
#include "runtime/compilation/codegen_client.h"
#include "support/serialize.h"

namespace devsan {
namespace {

namespace fs = std::filesystem;

class CodeCacheTest : public testing::Test {
 protected:
  CodeCacheTest() {
    fs::remove_all(root_);
    fs::create_directories(root_);
  }

  // A generator that counts its runs, and then runs `script`.
  CodegenClient Client(const std::string& script) {
    std::ofstream(root_ / "generator") << "#!/bin/sh\ncd \"${0%/*}\"\nprintf x >>runs\n" << script;
    fs::permissions(root_ / "generator", fs::perms::owner_all);
    return CodegenClient(root_ / "generator", CodeCache(folder_));
  }

  CodegenClient RealClient() { return Client("exec '" + real_.string() + "' \"$@\""); }

  CodegenClient ClientThatAnswers(const abi::CodegenAnswer& answer) {
    std::ofstream(root_ / "answer") << Serialize(Serialize(answer));
    return Client("cat answer >&3");
  }

  uint64_t Runs() const { return fs::file_size(root_ / "runs"); }

  const fs::path real_ = fs::absolute("instrument/codegen/devsan-codegen");
  const fs::path root_ = fs::path(testing::TempDir()) / "code cache";
  const fs::path folder_ = root_ / "cache";
};

TEST_F(CodeCacheTest, KeepsEntriesInAPrivateFolder) {
  CodeCache(folder_).Store("key", "value");
  EXPECT_EQ(CodeCache(folder_).Find("key"), "value");
  EXPECT_EQ(CodeCache(folder_).Find("other"), std::nullopt);
  EXPECT_EQ(fs::status(folder_).permissions(), fs::perms::owner_all);

  fs::permissions(folder_, fs::perms::all);
  EXPECT_EQ(CodeCache(folder_).Find("key"), std::nullopt);
}

TEST_F(CodeCacheTest, ADamagedEntryIsAMissAndIsReplaced) {
  const CodeCache cache(folder_);
  for (const uint64_t size : {0, 10, 34}) {
    cache.Store("key", "value");
    ASSERT_EQ(cache.Find("key"), "value");
    fs::resize_file(fs::directory_iterator(folder_)->path(), size);
    EXPECT_EQ(cache.Find("key"), std::nullopt);
  }
}

TEST_F(CodeCacheTest, AFolderThatCannotBeMadeOnlyMisses) {
  std::ofstream(folder_) << "a file";
  const CodeCache cache(folder_ / "below");
  cache.Store("key", "value");
  EXPECT_EQ(cache.Find("key"), std::nullopt);
}

TEST_F(CodeCacheTest, EvictsOnlyItsOwnOldestEntries) {
  const CodeCache cache(folder_, 2500);
  const std::string value(1000, 'x');
  std::ofstream(folder_ / "notes") << value;
  cache.Store("old", value);
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
    fs::last_write_time(entry, entry.last_write_time() - std::chrono::hours(1));
  }
  cache.Store("newer", value);
  cache.Store("newest", value);

  EXPECT_FALSE(cache.Find("old"));
  EXPECT_TRUE(cache.Find("newer") && cache.Find("newest") && fs::exists(folder_ / "notes"));
}

std::string PtxWith(const std::string& kernel) {
  return ".version 8.0\n.target sm_80\n.address_size 64\n.entry " + kernel + "() { ret; }\n";
}

std::string KernelIn(CodegenClient& client, const std::string& ptx) {
  Result<abi::CodegenReply> reply = client.Run(Images({ptx}), {.target = {.architecture = 80}});
  return reply ? reply->module.kernels.at(0).name : reply.error().message;
}

TEST_F(CodeCacheTest, OneGeneratorServesManyModules) {
  CodegenClient client = RealClient();
  for (char letter = 'a'; letter <= 'l'; ++letter) {
    EXPECT_EQ(KernelIn(client, PtxWith({letter})), std::string{letter});
  }
  // It has forgotten the first, and kept the last.
  for (const std::string name : {"a", "l"}) {
    const std::string ptx = PtxWith(name);
    EXPECT_TRUE(client.Run(Images({ptx}), {.target = {.architecture = 80}, .kernel = name}));
  }
  EXPECT_EQ(Runs(), 1);
  EXPECT_EQ(wait(nullptr), -1) << "the program must not see it as a child";
}

TEST_F(CodeCacheTest, AStoredReplyNeedsNoGenerator) {
  CodegenClient first = RealClient();
  KernelIn(first, PtxWith("one"));
  CodegenClient second(root_ / "generator", CodeCache(folder_));
  EXPECT_EQ(KernelIn(second, PtxWith("one")), "one");
  EXPECT_EQ(Runs(), 1);
  // Another generator does not get the first one's replies.
  CodegenClient other = Client("exit 3");
  EXPECT_NE(KernelIn(other, PtxWith("one")), "one");
}

TEST_F(CodeCacheTest, AGeneratorThatHasLeftIsReplaced) {
  CodegenClient client = ClientThatAnswers({.reply = Serialize(abi::CodegenReply{.registers = 7})});
  EXPECT_EQ(client.Run({}, {.kernel = "one"})->registers, 7);
  EXPECT_EQ(client.Run({}, {.kernel = "two"})->registers, 7);
  EXPECT_EQ(Runs(), 2);
}

TEST_F(CodeCacheTest, FailuresOfTheGeneratorAreNamed) {
  const auto says = [](CodegenClient client, std::string_view words) {
    return client.Run({}, {}).error().message.find(words) != std::string::npos;
  };
  const std::string refusal = Serialize(abi::CodegenReply{.error = "no PTX"});
  EXPECT_TRUE(says(ClientThatAnswers({.reply = refusal}), "no PTX"));
  EXPECT_TRUE(says(ClientThatAnswers({.reply = "x"}), "cannot be read"));
  EXPECT_TRUE(
      says(ClientThatAnswers({.kind = abi::CodegenAnswer::Kind::kFault, .wait_status = SIGKILL}),
           "signal 9"));
  EXPECT_TRUE(says(Client("exit 3"), "status 3"));
  EXPECT_TRUE(says(Client("exit 0"), "gave no reply"));
  EXPECT_TRUE(says(CodegenClient(root_ / "missing", CodeCache(folder_)), "cannot run"));
}

}  // namespace
}  // namespace devsan
