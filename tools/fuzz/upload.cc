// Whatever a server takes as results, it can then gate, and show on its pages.

#include "dashboards/digest/digest.h"
#include "dashboards/pages/documents.h"
#include "matrix/base/status.h"
#include "matrix/result/json.h"
#include "matrix/service/writer.h"
#include "matrix/store/store.h"
#include "tools/fuzz/fuzz.h"

namespace gauntlet::fuzz {
namespace {

absl::Status ShowPages(matrix::Database& store) {
  dashboards::Digest digest;
  dashboards::MakeDigest(store, "", /*now=*/100, digest);
  for (const std::string& link : dashboards::Summarize(store, digest).links)
    dashboards::Detail(store, digest.line, link);
  return absl::OkStatus();
}

}  // namespace

absl::Status Try(const std::string& input) {
  if (!matrix::IsWithinLimits(input, 10'000))
    return matrix::Invalid("the server refuses it unread");
  ABSL_ASSIGN_OR_RETURN(const auto writer, matrix::Writer::Open(matrix::kInMemory));
  const absl::Status uploaded = writer->Upload(input, matrix::Role::kMain).status();
  DemandOk(writer->Health());
  ABSL_RETURN_IF_ERROR(uploaded);
  return writer->With([](matrix::Database& store) {
    DemandFairError(matrix::AnswerGate(store, {.head = {"head"}, .base = {{"base"}}}).status());
    DemandOk(store.Read([&] { return ShowPages(store); }));
    return absl::OkStatus();
  });
}

}  // namespace gauntlet::fuzz
