// Kills, full disks and files from the future: the error is clear, and the store opens whole.

#include <algorithm>
#include <chrono>
#include <random>

#include "absl/strings/str_cat.h"
#include "matrix/testing/project.h"

namespace gauntlet::matrix {
namespace {

constexpr int kCases = 5000;
constexpr int kCells = 24;
constexpr int kCasesOfCell = 300;
constexpr int kKills = 12;

class FaultsTest : public testing::Test, protected Project {
 protected:
  FaultsTest() {
    Report("first.xml", "first", 10);
    Report("cell.xml", "t", kCasesOfCell);
    Write("suite.yaml", R"(axes: {a: [1, 2, 3, 4], b: [1, 2, 3, 4, 5, 6]}
suites: {s: {run: [cp, cell.xml, "{junit}"]}})");
  }

  void Report(const std::string& file, const std::string& prefix, int count) {
    std::string xml = "<testsuite>";
    for (int i = 0; i < count; ++i) absl::StrAppend(&xml, "<testcase name=\"", prefix, i, "\"/>\n");
    Write(file, xml + "</testsuite>");
  }

  int Stored(const std::string& flags = "") {
    const Outcome outcome = Shell("gauntlet export " + flags);
    EXPECT_TRUE(outcome.code == 0 || outcome.Is(2, "has no such run")) << outcome.err;
    return Occurrences(outcome.out, ",passed,");
  }

  // Moments are drawn from the time that the command takes here, so that they fall within it.
  double SecondsOf(const std::string& command) {
    const auto start = std::chrono::steady_clock::now();
    EXPECT_TRUE(Shell(command).Is(0));
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  void KillWithin(double seconds, const std::string& command) {
    const double delay = seconds * static_cast<double>(random_() % 1000 + 1) / 1000;
    const Outcome outcome =
        Shell(absl::StrCat("TMPDIR=$PWD timeout -s KILL ", delay, " ", command));
    EXPECT_TRUE(outcome.code == 0 || outcome.code == 137) << outcome.code << outcome.err;
  }

  // Runs `lines` with a disk of one MiB as the folder `small`, and keeps what is on it as `kept`.
  bool HasSmallDisk() { return OnSmallDisk("true").code == 0; }
  Outcome OnSmallDisk(const std::string& lines) {
    Write("lines.sh", "mount -t tmpfs -o size=1m none small || exit 99\n" + lines +
                          "\ncode=$?; rm -rf kept; cp -r small kept; exit $code");
    return Shell("mkdir -p small; unshare --map-root-user --mount bash lines.sh");
  }

  std::mt19937 random_{7};
};

TEST_F(FaultsTest, AKilledIngestStoresEachReportWholeOrNotAtAll) {
  for (const char* name : {"a", "b", "c"}) Report(absl::StrCat(name, ".xml"), name, kCases);
  const std::string ingest = "gauntlet ingest a.xml b.xml c.xml --commit c";
  const double seconds = SecondsOf(ingest);
  for (int kill = 0; kill < kKills; ++kill) {
    // Every other time, the store is being created.
    const int before = kill % 2 * 10;
    Shell(before == 0 ? "rm -r .gauntlet"
                      : "rm -r .gauntlet; gauntlet ingest first.xml --commit c");
    KillWithin(kill % 4 == 0 ? seconds / 5 : seconds, ingest);
    EXPECT_EQ(Stored() % kCases, before) << "kill " << kill;
    ASSERT_TRUE(Shell(ingest).Is(0));
    EXPECT_EQ(Stored(), before + 3 * kCases);
  }
}

TEST_F(FaultsTest, AKilledRunKeepsWholeCellsIsNotGreenAndResumes) {
  const std::string run = "gauntlet run suite.yaml --commit c";
  const double seconds = SecondsOf(run);
  for (int kill = 0; kill < kKills; ++kill) {
    Shell("rm -r .gauntlet");
    KillWithin(seconds, run);
    const int stored = Stored();
    EXPECT_EQ(stored % kCasesOfCell, 0) << "kill " << kill;
    EXPECT_EQ(Shell("gauntlet gate --base b --head c").code == 0, stored == kCells * kCasesOfCell);
    ASSERT_TRUE(Shell(stored > 0 ? run + " --resume" : run).Is(0));
    EXPECT_TRUE(Shell("gauntlet gate --base b --head c").Is(0));
  }
}

TEST_F(FaultsTest, IngestOntoAFullDisk) {
  if (!HasSmallDisk()) GTEST_SKIP() << "cannot mount a small disk";
  Report("large.xml", "l", 50'000);
  EXPECT_TRUE(OnSmallDisk("gauntlet ingest first.xml --commit c --store small/r.db &&\n"
                          "gauntlet ingest large.xml --commit c --store small/r.db")
                  .Is(3, "small/r.db: database or disk is full"));
  EXPECT_EQ(Stored("--store kept/r.db"), 10);
  EXPECT_TRUE(Shell("gauntlet ingest large.xml --commit c --store kept/r.db").Is(0));
  EXPECT_EQ(Stored("--store kept/r.db"), 50'010);
}

TEST_F(FaultsTest, IngestOntoADiskWithNoByteFree) {
  if (!HasSmallDisk()) GTEST_SKIP() << "cannot mount a small disk";
  // The store is yet to be made, and then it holds a report.
  for (const int before : {0, 10}) {
    SCOPED_TRACE(before);
    const Outcome outcome = OnSmallDisk(
        absl::StrCat(before > 0 ? "gauntlet ingest first.xml --commit c --store small/r.db\n" : "",
                     "cat /dev/zero >small/other 2>/dev/null\n"
                     "gauntlet ingest cell.xml --commit c --store small/r.db"));
    EXPECT_TRUE(outcome.Is(3, "small/r.db"));
    EXPECT_TRUE(Has(outcome.err, "full") || Has(outcome.err, "No space left")) << outcome.err;
    EXPECT_EQ(Stored("--store kept/r.db"), before);
    EXPECT_TRUE(Shell("gauntlet ingest cell.xml --commit c --store kept/r.db").Is(0));
    EXPECT_EQ(Stored("--store kept/r.db"), before + kCasesOfCell);
  }
}

TEST_F(FaultsTest, RunOntoADiskThatFillsAtAnyPoint) {
  if (!HasSmallDisk()) GTEST_SKIP() << "cannot mount a small disk";
  for (int free_kib : {0, 8, 40, 130, 300}) {
    SCOPED_TRACE(free_kib);
    const Outcome outcome =
        OnSmallDisk(absl::StrCat("head -c ", 1024 - free_kib,
                                 "K /dev/zero >small/other\n"
                                 "gauntlet run suite.yaml --commit c --store small/r.db"));
    EXPECT_TRUE(outcome.Is(3, "small/r.db"));
    EXPECT_TRUE(Has(outcome.err, "full") || Has(outcome.err, "No space left")) << outcome.err;
    EXPECT_EQ(Stored("--store kept/r.db") % kCasesOfCell, 0);
    EXPECT_TRUE(Shell("gauntlet run suite.yaml --commit c --store kept/r.db").Is(0));
  }
}

TEST_F(FaultsTest, AQuotaOnFileSizeIsAnErrorAndNoCrash) {
  Report("large.xml", "l", 50'000);
  EXPECT_TRUE(Shell("gauntlet ingest first.xml --commit c; ulimit -f 400; gauntlet ingest "
                    "large.xml --commit c")
                  .Is(3, "File too large"));
  EXPECT_EQ(Stored(), 10);
  // Given a folder, ThreadSanitizer writes a file there before main can ignore the signal.
  EXPECT_TRUE(
      Shell("ulimit -f 0; TMPDIR=absent gauntlet export 2>&1 >results.csv | cat; exit $PIPESTATUS")
          .Is(3));
}

TEST_F(FaultsTest, EveryCommandRefusesANewerStoreUntouched) {
  ASSERT_TRUE(Shell("gauntlet ingest first.xml --commit c --store new.db").Is(0));
  std::string bytes = Read("new.db");
  bytes.at(63) = 9;  // the last byte of SQLite's user_version
  Write("new.db", bytes);
  for (const char* command :
       {"ingest cell.xml", "run suite.yaml", "export", "prune --older-than 1s",
        "gate --base b --head c", "report --out site", "metrics", "trends"}) {
    EXPECT_TRUE(
        Shell(absl::StrCat("gauntlet ", command, " --store new.db")).Is(2, "newer Gauntlet"))
        << command;
    EXPECT_TRUE(Read("new.db") == bytes) << command;
  }
  Write("notes.txt", std::string(2000, 'x'));
  EXPECT_TRUE(Shell("gauntlet ingest first.xml --store notes.txt").Is(2, "notes.txt"));
  EXPECT_EQ(Read("notes.txt").size(), 2000);
}

TEST_F(FaultsTest, ANewerResultFileChangesNothing) {
  ASSERT_TRUE(Shell("gauntlet ingest first.xml --commit c").Is(0));
  const std::string before = Shell("gauntlet export --json").out;
  for (const char* version : {"2", "4294967297"}) {
    Write("new.jsonl", absl::StrCat("{\"gauntlet_results\":", version, ",\"all\":\"new\"}\n[]\n"));
    EXPECT_TRUE(Shell("gauntlet ingest new.jsonl --commit c").Is(2, "newer Gauntlet"));
  }
  EXPECT_EQ(Shell("gauntlet export --json").out, before);
}

TEST_F(FaultsTest, ADamagedStoreGivesAnErrorOrAnAnswerButNoCrash) {
  ASSERT_TRUE(Shell("gauntlet ingest $RUNFILES/tools/cli/tests/data/results-v1.jsonl --commit c "
                    "--store good.db")
                  .Is(0));
  const std::string good = Read("good.db");
  for (int round = 0; round < 40; ++round) {
    std::string bytes = good;
    // SQLite fills its pages from their ends.
    for (int i = 0; i < 8; ++i)
      bytes[(random_() % (good.size() / 4096) + 1) * 4096 - 1 - random_() % 80] =
          static_cast<char>(random_());
    Shell("rm -f bad.db*");
    Write("bad.db", bytes);
    for (const char* command : {"export --json", "gate --base b --head c", "report --out site"})
      EXPECT_LE(Shell(absl::StrCat("gauntlet ", command, " --store bad.db")).code, 3)
          << round << command;
  }
}

}  // namespace
}  // namespace gauntlet::matrix
