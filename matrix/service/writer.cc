#include "matrix/service/writer.h"

#include <variant>
#include <vector>

#include "matrix/base/status.h"
#include "matrix/base/text.h"
#include "matrix/result/result_file.h"
#include "matrix/store/merge.h"
#include "matrix/store/store.h"

namespace gauntlet::matrix {

absl::Status CheckIsOffTheMainLine(Database& store, const Origin& origin) {
  const std::string main = LineOf(store).ref;
  const std::string& ref = origin.ref;
  // Until the store has a main line, every name that could become one is protected.
  const bool is_main = !main.empty()
                           ? ref == main
                           : ref == "main" || ref == "master" || ref == origin.main_branch ||
                                 ref == origin.default_branch;
  if (origin.pull_request > 0 || (!ref.empty() && !is_main)) return absl::OkStatus();
  return absl::PermissionDeniedError(absl::StrCat(
      kMainLineRefusal, ", where a run of ", ref.empty() ? "no ref" : "'" + FirstLine(ref) + "'",
      " belongs; give --pr or --ref, or use a token of the role main"));
}

absl::StatusOr<std::unique_ptr<Writer>> Writer::Open(const std::string& path) {
  ABSL_ASSIGN_OR_RETURN(auto store, OpenStoreForWriting(path));
  ABSL_RETURN_IF_ERROR(
      store->Script("PRAGMA synchronous = FULL; PRAGMA wal_autocheckpoint = 4000"));
  store->traits().is_durable = true;
  return std::unique_ptr<Writer>(new Writer(std::move(store)));
}

absl::StatusOr<Receipt> Writer::Upload(std::string_view result_file, Role role) {
  std::vector<std::pair<Run, std::vector<JobResult>>> runs;
  const auto on_run = [&](Run run) {
    run.origin.confined |= role == Role::kPr;
    runs.emplace_back().first = std::move(run);
    return absl::OkStatus();
  };
  const auto on_job = [&](JobResult job) {
    runs.back().second.push_back(std::move(job));
    return absl::OkStatus();
  };
  if (const absl::Status read = ReadResultText("the upload", result_file, on_run, on_job);
      !read.ok())
    return Invalid(read.message());
  absl::StatusOr<Receipt> receipt;
  ABSL_RETURN_IF_ERROR(With([&](Database& store) {
    receipt = Merge(store, [&](RecordSink& sink) -> absl::Status {
      for (const auto& [run, jobs] : runs) {
        if (run.origin.confined) {
          ABSL_RETURN_IF_ERROR(CheckIsOffTheMainLine(store, run.origin));
        }
      }
      for (auto& [run, jobs] : runs) {
        ABSL_RETURN_IF_ERROR(sink.Begin(run));
        for (JobResult& job : jobs) ABSL_RETURN_IF_ERROR(sink.Add(std::move(job)));
      }
      return absl::OkStatus();
    });
    return receipt.status();
  }));
  return receipt;
}

absl::Status Writer::With(const std::function<absl::Status(Database&)>& work) {
  const absl::MutexLock lock(mutex_);
  absl::Status status = work(*store_);
  const absl::MutexLock health_lock(health_mutex_);
  if (!absl::IsInvalidArgument(status) && !absl::IsPermissionDenied(status)) health_ = status;
  return status;
}

absl::Status Writer::Health() {
  const absl::MutexLock lock(health_mutex_);
  return health_;
}

}  // namespace gauntlet::matrix
