// Gathers what the gate judges. Call these inside Database::Read.

#ifndef MATRIX_GATE_GATE_INPUT_H_
#define MATRIX_GATE_GATE_INPUT_H_

#include <optional>
#include <string>

#include "matrix/gate/gate.h"
#include "matrix/store/reader.h"

namespace gauntlet::matrix {

// The run to compare with: the commit's latest in that tier, or else its nearest ancestor's. One of
// a clean tree goes before one of a changed tree. It is never the run `head`.
std::optional<RunInfo> FindBaseRun(Database& store, const Repository& repository,
                                   const std::string& commit, const std::string& tier,
                                   int64_t head = 0);

absl::StatusOr<GateInput> LoadGateInput(Database& store, const Repository& repository,
                                        const std::string& base, const std::string& head,
                                        const std::string& tier);

}  // namespace gauntlet::matrix

#endif  // MATRIX_GATE_GATE_INPUT_H_
