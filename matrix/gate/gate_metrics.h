// Gathers the metrics that the gate compares. Call these inside Database::Read.

#ifndef MATRIX_GATE_GATE_METRICS_H_
#define MATRIX_GATE_GATE_METRICS_H_

#include <map>
#include <string>
#include <vector>

#include "matrix/gate/gate.h"
#include "matrix/store/reader.h"

namespace gauntlet::matrix {

// The base cell that each head cell is compared with, by identity.
std::map<int64_t, CellResult*> BaseByIdentity(GateInput& input);

// For an input that has its cells: adds the comparisons, the metrics that are no numbers, and notes
// on what could not be judged.
void AddMetrics(Database& store, const std::string& base_commit, const RunInfo& head,
                GateInput& input);

}  // namespace gauntlet::matrix

#endif  // MATRIX_GATE_GATE_METRICS_H_
