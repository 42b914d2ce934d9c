#include "matrix/gate/gate_query.h"

#include "matrix/base/status.h"
#include "matrix/gate/earlier_removals.h"
#include "matrix/gate/gate_input.h"
#include "matrix/gate/gate_report.h"

namespace gauntlet::matrix {

absl::StatusOr<GateAnswer> AnswerGate(Database& store, const GateQuery& query) {
  GateAnswer answer;
  GateInput input;
  ABSL_RETURN_IF_ERROR(store.Read([&]() -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(const Head head, FindHead(store, query));
    answer.wanted_file = WantedFile(store, query, head);
    if (!answer.wanted_file.empty()) return absl::OkStatus();
    if (head.run) {
      answer.run = head.run->row;
      answer.change = head.run->change;
      answer.is_on_main_line = LineOf(store).Has(*head.run);
    }
    ABSL_ASSIGN_OR_RETURN(input, LoadGateInput(store, query, head));
    return AllowEarlierRemovals(store, query, head, input);
  }));
  if (!answer.wanted_file.empty()) return answer;
  const GateVerdict verdict = Judge(input);
  answer.green = verdict.green;
  answer.report = query.json ? GateJson(input, verdict) : GateText(input, verdict, query.colour);
  answer.markdown = GateMarkdown(input, verdict);
  answer.summary = GateSummaryJson(input, verdict);
  return answer;
}

}  // namespace gauntlet::matrix
