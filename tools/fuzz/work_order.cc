// The plan in a bundle or a Slurm task. One that is read can be written and read again.

#include "matrix/remote/work_order.h"

#include "matrix/base/status.h"
#include "tools/fuzz/fuzz.h"

namespace gauntlet::fuzz {

absl::Status Try(const std::string& input) {
  ABSL_ASSIGN_OR_RETURN(const matrix::WorkOrder order, matrix::ReadWorkOrder(AsFile(input)));
  const matrix::Path path = ScratchFolder() / "order.json";
  DemandOk(matrix::WriteWorkOrder(order, path));
  DemandOk(matrix::ReadWorkOrder(path).status());
  return absl::OkStatus();
}

}  // namespace gauntlet::fuzz
