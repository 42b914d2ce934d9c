// Gathers what the gate judges. Call these inside Database::Read.

#ifndef MATRIX_GATE_GATE_INPUT_H_
#define MATRIX_GATE_GATE_INPUT_H_

#include <optional>
#include <string>
#include <vector>

#include "matrix/gate/gate.h"
#include "matrix/gate/gate_query.h"
#include "matrix/store/reader.h"

namespace gauntlet::matrix {

struct Head {
  std::string commit;
  std::string change;  // this change's own runs count, as well as the shared ones
  std::optional<RunInfo> run;
  std::vector<std::string> notes;
};

absl::StatusOr<Head> FindHead(Database& store, const GateQuery& query);

// The path of the head's matrix file, if git could give the base's and the query lacks it.
std::string WantedFile(Database& store, const GateQuery& query, const Head& head);

absl::StatusOr<GateInput> LoadGateInput(Database& store, const GateQuery& query, const Head& head);

}  // namespace gauntlet::matrix

#endif  // MATRIX_GATE_GATE_INPUT_H_
