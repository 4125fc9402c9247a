// Tests the small helpers of lib/Support.

#include "dnn/Support/AtomicFile.h"
#include "dnn/Support/CheckedMath.h"
#include "dnn/Support/Error.h"
#include "dnn/Support/MemoryLimit.h"
#include "dnn/Support/Suggest.h"

#include <gtest/gtest.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <sys/resource.h>

using namespace dnn;
namespace fs = std::filesystem;

namespace {

TEST(Suggest, NamesOnlyANearChoice) {
  const llvm::StringRef choices[] = {"gfx90a", "gfx942", "sm_90", "ab"};
  EXPECT_EQ(didYouMean("gfx94", choices), "; did you mean 'gfx942'?");
  EXPECT_EQ(didYouMean("SM90", choices), "; did you mean 'sm_90'?");
  EXPECT_EQ(didYouMean("hopper", choices), "");
  EXPECT_EQ(didYouMean("xy", choices), "");
}

TEST(CheckedProduct, NoticesOverflow) {
  EXPECT_EQ(checkedProduct({}), 1);
  EXPECT_EQ(checkedProduct({1LL << 31, 1LL << 31}), 1LL << 62);
  EXPECT_EQ(checkedProduct({1LL << 31, 1LL << 31, 2}), std::nullopt);
}

TEST(Error, FormatsAndPlaces) {
  EXPECT_EQ(toString(withPlace("a.txt:3", makeError("got {0}", 4))),
            "a.txt:3: got 4");
  EXPECT_EQ(toString(makeError("100% {literal}")), "100% {literal}");
  EXPECT_FALSE(withPlace("a.txt", llvm::Error::success()));
}

TEST(MemoryLimit, IsTheLeastOfTheControlGroups) {
  std::string root = testing::TempDir() + "XXXXXX";
  ASSERT_TRUE(mkdtemp(root.data()));
  auto write = [&](const fs::path &path, const char *text) {
    fs::create_directories((root / path).parent_path());
    std::ofstream(root / path) << text;
  };
  write("proc/self/cgroup", "4:memory:/box\n3:cpu:/\n0::/job/step\n");
  write("sys/fs/cgroup/job/step/memory.max", "max\n");
  EXPECT_GT(getMemoryLimit(root), 1U << 20);
  write("sys/fs/cgroup/job/memory.max", "2000\n");
  EXPECT_EQ(getMemoryLimit(root), 2000U);
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "1000\n");
  EXPECT_EQ(getMemoryLimit(root), 1000U);
  fs::remove_all(root);
}

class AtomicFile : public testing::Test {
protected:
  void SetUp() override {
    folder = testing::TempDir() + "100% é XXXXXX";
    ASSERT_TRUE(mkdtemp(folder.data()));
    path = folder + "/file";
    ASSERT_EQ(write(path, "old"), "");
  }
  void TearDown() override { fs::remove_all(folder); }

  static std::string write(const std::string &to, llvm::StringRef contents) {
    return toString(writeFileAtomically(to, contents));
  }
  std::string read() const {
    std::ifstream stream(path);
    return {std::istreambuf_iterator<char>(stream), {}};
  }

  std::string folder, path;
};

TEST_F(AtomicFile, KeepsLinksAndPermissions) {
  fs::permissions(path, fs::perms::owner_all);
  fs::create_symlink(path, folder + "/link");
  EXPECT_EQ(write(folder + "/link", "new"), "");
  EXPECT_EQ(read(), "new");
  EXPECT_TRUE(fs::is_symlink(folder + "/link"));
  EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_all);
}

TEST_F(AtomicFile, FailedWriteLeavesOnlyTheOldFile) {
  rlimit before;
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &before), 0);
  rlimit small = {16, before.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &small), 0);
  std::string message = write(path, std::string(100, 'x'));
  setrlimit(RLIMIT_FSIZE, &before);

  EXPECT_EQ(message, "cannot write '" + path + "': File too large");
  EXPECT_EQ(read(), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 1);
}

TEST_F(AtomicFile, ReplacesAllOfAGroupOrNone) {
  EXPECT_NE(
      toString(writeFilesAtomically({{path, "new"}, {folder + "/a/b", ""}})),
      "");
  EXPECT_EQ(read(), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 1);
}

TEST_F(AtomicFile, NamesTheCause) {
  EXPECT_EQ(write(folder, ""), "cannot write '" + folder + "': Is a directory");
  EXPECT_EQ(write(folder + "/a/b", ""),
            "cannot write '" + folder + "/a/b': No such file or directory");
}

} // namespace
