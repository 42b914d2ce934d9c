#ifndef MATRIX_GATE_GATE_REPORT_H_
#define MATRIX_GATE_GATE_REPORT_H_

#include <string>

#include "matrix/gate/gate.h"

namespace gauntlet::matrix {

// Empty if the cause does not block, if it is a failure to mend, or if its message says what to do.
std::string RemedyOf(const GateInput& input, const Cause& cause);

std::string GateText(const GateInput& input, const GateVerdict& verdict, bool colour);
std::string GateJson(const GateInput& input, const GateVerdict& verdict);

// What the pull request's page shows. Its size is bounded.
std::string GateSummaryJson(const GateInput& input, const GateVerdict& verdict);

// Starts with kCommentMarker, by which a workflow finds its earlier comment.
inline constexpr char kCommentMarker[] = "<!-- gauntlet-gate -->";
inline constexpr size_t kCommentLimit = 65'536;
std::string GateMarkdown(const GateInput& input, const GateVerdict& verdict);

}  // namespace gauntlet::matrix

#endif  // MATRIX_GATE_GATE_REPORT_H_
