#include "matrix/client/spool.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "matrix/base/status.h"
#include "matrix/base/sync.h"
#include "matrix/base/text.h"
#include "matrix/os/token.h"
#include "matrix/result/result_file.h"
#include "matrix/spec/matrix_file.h"
#include "support/hash.h"
#include "support/write_file.h"

namespace gauntlet::matrix {
namespace {

constexpr char kWaiting[] = ".jsonl";
constexpr char kDraft[] = ".draft";

constexpr size_t kAddressDigits = 8;

// The root of the repository, or else the matrix file's folder, as seen from here.
Path ProjectFolder() {
  std::error_code error;
  const Path start = std::filesystem::current_path(error);
  if (error) return {};
  for (Path folder = start;; folder = folder.parent_path()) {
    if (std::filesystem::exists(folder / ".git", error)) return folder.lexically_relative(start);
    if (folder == folder.root_path()) return Path(FindMatrixFile().value_or("")).parent_path();
  }
}

std::vector<Path> WaitingIn(const Path& folder) {
  std::vector<Path> files;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
    if (entry.path().extension() == kWaiting) files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

// Removes the token, which a test or a command line may have printed. True if it was there.
bool MaskToken(std::string& text) {
  return OwnToken().size() > 16 && absl::StrReplaceAll({{OwnToken(), "[token]"}}, &text) > 0;
}

class DraftWriter : public RecordSink {
 public:
  DraftWriter(Path folder, bool confines) : folder_(std::move(folder)), confines_(confines) {}
  DraftWriter(const DraftWriter&) = delete;
  DraftWriter& operator=(const DraftWriter&) = delete;
  ~DraftWriter() override {
    std::error_code ignored;
    for (const Path& draft : drafts_) std::filesystem::remove(draft, ignored);
  }

  absl::Status Begin(const Run& run) override {
    Run own = run;
    own.origin.confined |= confines_;
    text_ += header_ = HeaderLine(own);
    return absl::OkStatus();
  }

  absl::Status Add(JobResult job) override {
    // Artifacts are masked before they are encoded as Base64, which would hide the token.
    for (Artifact& artifact : job.artifacts) {
      if (!artifact.content || !MaskToken(*artifact.content)) continue;
      artifact.bytes = std::ssize(*artifact.content);
      artifact.digest = Fingerprint(*artifact.content);
    }
    const std::string line = JobLine(job);
    if (has_jobs_ && text_.size() + line.size() > kUploadBytes) {
      ABSL_RETURN_IF_ERROR(WriteDraft());
      text_ = header_;
    }
    text_ += line;
    has_jobs_ = true;
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<Path>> Publish() {
    if (!text_.empty()) {
      ABSL_RETURN_IF_ERROR(WriteDraft());
    }
    std::vector<Path> files;
    for (const Path& draft : drafts_) {
      std::error_code error;
      std::filesystem::rename(draft, files.emplace_back(draft).replace_extension(kWaiting), error);
      if (error) return Unavailable("cannot write ", files.back().string(), ": ", error.message());
    }
    return files;
  }

 private:
  absl::Status WriteDraft() {
    MaskToken(text_);
    const Path& draft =
        drafts_.emplace_back(folder_ / absl::StrFormat("%s-%06d%s", name_, drafts_.size(), kDraft));
    ABSL_RETURN_IF_ERROR(MakeFolder(folder_));
    ABSL_RETURN_IF_ERROR(AppendToFile(draft, text_));
    return SyncToDisk(draft);
  }

  const Path folder_;
  const bool confines_;
  const std::string name_ = absl::StrCat(absl::ToUnixMicros(absl::Now()), "-", NewRunId());
  std::string header_;
  std::string text_;
  bool has_jobs_ = false;
  std::vector<Path> drafts_;
};

struct Batch {
  std::vector<Path> files;
  std::string body;
};

// Takes files from the front of `rest`. One that is gone was sent by another process.
absl::StatusOr<Batch> NextBatch(std::span<const Path>& rest, size_t most_files) {
  Batch batch;
  std::string header;
  for (; !rest.empty() && batch.files.size() < most_files; rest = rest.subspan(1)) {
    const absl::StatusOr<std::string> text = ReadFile(rest.front(), SIZE_MAX);
    if (!text.ok() && IsFile(rest.front())) return Unavailable(text.status().message());
    if (!text.ok()) continue;
    if (batch.files.empty()) {
      header = text->substr(0, text->find('\n') + 1);
      batch.body = header;
    } else if (!text->starts_with(header) || batch.body.size() + text->size() > kUploadBytes) {
      break;
    }
    batch.files.push_back(rest.front());
    batch.body += std::string_view(*text).substr(header.size());
    // The jobs of a next file would be taken for those of this one's last run.
    if (text->find(absl::StrCat("\n{", kResultFileMark)) != std::string::npos) most_files = 0;
  }
  return batch;
}

}  // namespace

Spool::Spool(Connection connection) : connection_(std::move(connection)) {
  const char* given = getenv("GAUNTLET_SPOOL");
  folder_ = (given != nullptr && *given != '\0'
                 ? Path(given)
                 : (ProjectFolder() / ".gauntlet/spool").lexically_normal()) /
            absl::StrCat(HexDigest(connection_.address()).substr(0, kAddressDigits), "-",
                         NameOf(connection_.role().value_or(Role::kRead)));
}

absl::StatusOr<std::vector<Path>> Spool::Add(const Records& records) {
  DraftWriter writer(folder_, connection_.role() == Role::kPr);
  ABSL_RETURN_IF_ERROR(records(writer));
  return writer.Publish();
}

std::vector<Path> Spool::Waiting() const { return WaitingIn(folder_); }

absl::Status Spool::CheckNothingElseWaits() const {
  const std::string own = folder_.filename();
  std::set<std::string> others;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder_.parent_path(), ignored)) {
    const std::string name = entry.path().filename();
    const std::vector<Path> files = WaitingIn(entry.path());
    if (name == own || files.empty() || name.find('-') != kAddressDigits) continue;
    others.insert(absl::StrCat(Count(std::ssize(files), "file"), " in ", entry.path().string(),
                               ", for ",
                               name.starts_with(own.substr(0, kAddressDigits))
                                   ? "this address"
                                   : "another address, or another spelling of this one,",
                               " and a token of the role ", name.substr(kAddressDigits + 1)));
  }
  if (others.empty()) return absl::OkStatus();
  return Invalid("results still wait: ", absl::StrJoin(others, "; "));
}

absl::StatusOr<Receipt> Spool::Deliver(const std::vector<Path>& files, double patience) {
  Receipt total;
  absl::Status refusal;
  size_t most_files = SIZE_MAX;
  std::error_code ignored;
  for (std::span<const Path> rest = files; !rest.empty();) {
    const std::span<const Path> before = rest;
    ABSL_ASSIGN_OR_RETURN(const Batch batch, NextBatch(rest, most_files));
    if (batch.files.empty()) break;
    const absl::StatusOr<Receipt> receipt = connection_.Upload(batch.body, patience);
    if (receipt.ok()) {
      total += *receipt;
      for (const Path& file : batch.files) std::filesystem::remove(file, ignored);
    } else if (!absl::IsInvalidArgument(receipt.status())) {
      return receipt.status();
    } else if (batch.files.size() > 1) {
      // One by one, so that only the guilty file is set aside.
      most_files = 1;
      rest = before;
    } else {
      const Path aside = Path(batch.files[0]).replace_extension(".refused");
      std::filesystem::rename(batch.files[0], aside, ignored);
      refusal.Update(
          Invalid(receipt.status().message(), "; those results are kept in ", aside.string()));
    }
  }
  ABSL_RETURN_IF_ERROR(refusal);
  return total;
}

absl::StatusOr<Receipt> Spool::DeliverAll(double patience) {
  absl::StatusOr<Receipt> receipt = Deliver(Waiting(), patience);
  if (receipt.ok() || absl::IsInvalidArgument(receipt.status())) return receipt;
  return absl::Status(
      receipt.status().code(),
      absl::StrCat(receipt.status().message(), ". The results are kept in ", folder_.string(),
                   "; the next command with this --store sends them, as does `gauntlet upload`"));
}

}  // namespace gauntlet::matrix
