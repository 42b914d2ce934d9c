#include "matrix/ingest/ingest.h"

#include <algorithm>
#include <functional>
#include <ranges>
#include <set>

#include "matrix/base/status.h"
#include "matrix/base/text.h"
#include "matrix/result/result_file.h"
#include "matrix/store/reader.h"
#include "matrix/store/seals.h"
#include "matrix/store/store.h"
#include "support/hash.h"

namespace gauntlet::matrix {
namespace {

// Another store is taken in parts of about this many cases and bytes of artifacts.
constexpr int64_t kCasesPerPart = 50'000;
constexpr int64_t kBytesPerPart = 32 << 20;

bool StartsWith(const Path& path, std::string_view mark) {
  bool has_mark = false;
  ReadChunks(path, [&](std::string_view start) {
    has_mark = start.starts_with(mark);
    return absl::CancelledError();
  }).IgnoreError();
  return has_mark;
}

}  // namespace

std::vector<Path> ExpandFolders(const std::vector<std::string>& arguments) {
  std::vector<Path> files;
  for (const std::string& argument : arguments) {
    std::set<Path> found;
    if (IsFolder(argument)) {
      for (const auto& entry : std::filesystem::recursive_directory_iterator(argument)) {
        const std::string extension = ExtensionOf(entry.path());
        if ((extension == ".xml" || extension == ".jsonl") && !IsFolder(entry.path()))
          found.insert(entry.path());
      }
    }
    if (found.empty()) found.insert(argument);
    files.insert(files.end(), found.begin(), found.end());
  }
  return files;
}

void Ingester::CountCase(std::string_view scope, std::string_view suite, const Cell& cell,
                         const CaseResult& result) {
  pending_.emplace_back(StableHash(absl::StrCat(scope, "\n", suite, "\n", CellKey(cell), "\n",
                                                result.path, "\n", result.name)),
                        result.status);
}

void Ingester::KeepCounts() {
  for (const auto& [test, status] : pending_) {
    const auto [entry, added] = counted_.emplace(test, status);
    if (!added) --totals_.counts[entry->second];
    entry->second = std::max(entry->second, status);
    ++totals_.counts[entry->second];
  }
  ++totals_.files;
  totals_.duplicates += receipt_.jobs == 0 && receipt_.duplicates > 0;
}

absl::Status Ingester::Keep(const Path& path, const Records& records) {
  ABSL_ASSIGN_OR_RETURN(const Receipt receipt, keeper_.Keep(records));
  receipt_ += receipt;
  for (const std::string& note : receipt.notes)
    totals_.notes.push_back(absl::StrCat(path.string(), ": ", note));
  return absl::OkStatus();
}

void Ingester::Relabel(const Path& path, Run& run) {
  std::string label;
  const bool is_of_base = run.kind == RunKind::kBaseline || run.kind == RunKind::kBaseTiming;
  if (options_.gave_commit && !is_of_base && run.revision.commit != options_.revision.commit) {
    totals_.notes.push_back(absl::StrCat(path.string(), ": made at ", ShortName(run.revision),
                                         ", but stored under ", ShortName(options_.revision.commit),
                                         " as --commit says"));
    label = run.revision.commit = options_.revision.commit;
    run.revision.subject = options_.revision.subject;
    run.revision.committed = options_.revision.committed;
  }
  if (options_.gave_ref && run.origin.ref != options_.origin.ref)
    label += run.origin.ref = options_.origin.ref;
  if (options_.gave_pull_request) run.origin.pull_request = options_.origin.pull_request;
  // With these flags, the same file gives a different run, which needs its own id.
  const std::string suffix = suffixes_.contains(run.parent) ? suffixes_.at(run.parent)
                             : label.empty()                ? ""
                                                            : "-" + HexDigest(label).substr(0, 4);
  suffixes_[run.id] = suffix;
  run.id += suffix;
  if (!run.parent.empty()) run.parent += suffix;
}

absl::Status Ingester::IngestResultFile(const Path& path) {
  absl::Status damage;
  const absl::Status stored = Keep(path, [&](RecordSink& sink) {
    bool serves_another = false;
    std::string commit;
    const auto on_run = [&](Run run) {
      serves_another = !run.parent.empty();
      Relabel(path, run);
      commit = run.revision.commit;
      return sink.Begin(run);
    };
    const auto on_job = [&](JobResult job) {
      for (const CaseResult& result : job.cases) {
        if (!serves_another) CountCase(commit, job.suite, job.cell, result);
      }
      return sink.Add(std::move(job));
    };
    damage = ReadResultFile(path, on_run, on_job);
    return absl::IsDataLoss(damage) ? absl::OkStatus() : damage;
  });
  if (absl::IsInvalidArgument(stored) && !stored.message().starts_with(path.string()))
    return Invalid(path.string(), ": ", stored.message());
  ABSL_RETURN_IF_ERROR(stored);
  KeepCounts();
  return damage;
}

void Ingester::AddContent(const std::string& store_path, Artifact& artifact) {
  const Path file = ArtifactFolderOf(store_path) / artifact.StoredName();
  absl::StatusOr<std::string> content = ReadFile(file);
  if (content.ok() && Fingerprint(*content) != artifact.digest)
    content = absl::DataLossError(file.string() + " is damaged");
  if (content.ok()) {
    artifact.content = *std::move(content);
  } else {
    totals_.notes.push_back(absl::StrCat("an artifact is left out: ", content.status().message()));
  }
}

absl::Status Ingester::IngestRun(Database& other, int64_t row) {
  Run run = RecordOfRun(other, row);
  Relabel(other.path(), run);
  totals_.runs.insert(run.id);
  const std::vector<CellResult> cells = CellsOfRun(other, row);
  auto next = cells.begin();
  const auto part = [&](RecordSink& sink) -> absl::Status {
    ABSL_RETURN_IF_ERROR(sink.Begin(run));
    for (int64_t cases = 0, bytes = 0;
         next != cells.end() && cases < kCasesPerPart && bytes < kBytesPerPart; ++next) {
      for (JobResult& job : RecordsOfCell(other, next->row)) {
        ABSL_RETURN_IF_ERROR(other.error());
        if (!job.source.empty() && !job.unreadable)
          job.round = std::max(job.round, RoundOfSource(other, run, job));
        for (const CaseResult& result : job.cases) CountCase(run.id, job.suite, job.cell, result);
        cases += std::ssize(job.cases);
        for (Artifact& artifact : job.artifacts) {
          bytes += artifact.bytes;
          AddContent(other.path(), artifact);
        }
        ABSL_RETURN_IF_ERROR(sink.Add(std::move(job)));
      }
    }
    return other.error();
  };
  do {
    ABSL_RETURN_IF_ERROR(Keep(other.path(), part));
  } while (next != cells.end());
  return absl::OkStatus();
}

absl::Status Ingester::IngestStore(const Path& path) {
  if (std::error_code ignored; std::filesystem::equivalent(path, keeper_.Name(), ignored))
    return Invalid(path.string(), " is the store itself; name another with --store");
  if (options_.gave_commit)
    return Invalid(path.string(), ": a store has commits of its own, so --commit cannot apply");
  ABSL_ASSIGN_OR_RETURN(const auto other, OpenStoreForReading(path, Opening::kAgain));
  ABSL_RETURN_IF_ERROR(other->Read([&]() -> absl::Status {
    CheckEverything(*other);
    const std::vector<RunInfo> runs = AllRuns(*other);
    for (const RunInfo& run : runs | std::views::reverse)
      ABSL_RETURN_IF_ERROR(IngestRun(*other, run.row));
    return absl::OkStatus();
  }));
  KeepCounts();
  return absl::OkStatus();
}

absl::Status Ingester::IngestReport(const Path& path, Format format) {
  const ReportObserver observer{.on_case = std::bind_front(&Ingester::CountCase, this, ""),
                                .on_note = [&](std::string_view note) {
                                  totals_.notes.push_back(absl::StrCat(path.string(), ": ", note));
                                }};
  absl::Status read;
  const absl::Status stored = Keep(path, [&](RecordSink& sink) {
    return read = ReadReport(keeper_.database(), options_, path, format, observer, sink);
  });
  if (absl::IsInvalidArgument(read)) {
    const absl::Status marked = Keep(path, [&](RecordSink& sink) {
      return MarkUnreadable(keeper_.database(), options_, path, read.message(), sink);
    });
    // A plan may have no cell for the failure. The cells that the file was for then stay missing.
    if (!marked.ok() && !absl::IsFailedPrecondition(marked)) return marked;
  }
  if (stored.ok()) KeepCounts();
  return stored;
}

absl::Status Ingester::Ingest(const Path& path) {
  pending_.clear();
  receipt_ = {};
  if (IsFolder(path))
    return Invalid(path.string(), ": the folder has no .xml or .jsonl file; name any other file");
  ABSL_ASSIGN_OR_RETURN(const Format format, FormatOf(path));
  if (format == Format::kResultFile) return IngestResultFile(path);
  if (StartsWith(path, "{\"results\":[\n"))
    return Invalid(
        path.string(),
        ": an export lacks its runs' plans; ingest the store itself, or a `gauntlet backup` of it");
  return StartsWith(path, "SQLite format 3") ? IngestStore(path) : IngestReport(path, format);
}

}  // namespace gauntlet::matrix
