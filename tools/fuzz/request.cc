// A request of a server that has the results of corpus/upload/ok-base-and-head, with no socket
// between. Its lines are the path, the Authorization header, and then the body.

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "dashboards/pages/documents.h"
#include "matrix/base/status.h"
#include "matrix/service/results_service.h"
#include "matrix/service/writer.h"
#include "matrix/store/runs.h"
#include "matrix/store/store.h"
#include "tools/fuzz/fuzz.h"

namespace gauntlet::fuzz {
namespace {

absl::StatusOr<std::unique_ptr<matrix::Service>> StartFilled(const std::string& store) {
  ABSL_ASSIGN_OR_RETURN(const std::string results,
                        matrix::ReadFile("tools/fuzz/corpus/upload/ok-base-and-head"));
  ABSL_ASSIGN_OR_RETURN(const auto writer, matrix::Writer::Open(store));
  ABSL_RETURN_IF_ERROR(writer->Upload(results, matrix::Role::kMain).status());
  return matrix::StartService({.store = store, .uploads = true});
}

absl::Status ShowDetail(const std::string& path, std::string_view name) {
  ABSL_ASSIGN_OR_RETURN(const auto store,
                        matrix::OpenStoreForReading(path, matrix::Opening::kAgain));
  bool is_there = false;
  DemandOk(store->Read([&] {
    is_there = dashboards::Detail(*store, matrix::LineOf(*store), name).has_value();
    return absl::OkStatus();
  }));
  return is_there ? absl::OkStatus() : matrix::Invalid("no such page");
}

}  // namespace

absl::Status Try(const std::string& input) {
  const std::string store = ScratchFolder() / "results.db";
  static const auto service = StartFilled(store);
  DemandOk(service.status());
  std::vector<std::string> lines = absl::StrSplit(input, absl::MaxSplits('\n', 2));
  lines.resize(3);
  const matrix::Request request{"POST", lines[0], lines[1], lines[2].size()};
  if (!(*service)->Handles(request)) return ShowDetail(store, absl::StripPrefix(lines[0], "/api/"));
  std::optional<matrix::Answer> answer = (*service)->Refusal(request);
  if (!answer) answer = (*service)->Handle(request, [&] { return lines[2]; });
  Demand(answer->status < 500, answer->body);
  return answer->status == 200 ? absl::OkStatus() : matrix::Invalid(answer->body);
}

}  // namespace gauntlet::fuzz
