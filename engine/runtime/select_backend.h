// From the `gpu` option and the GPUs that are present to a back end.

#ifndef ENGINE_RUNTIME_SELECT_BACKEND_H_
#define ENGINE_RUNTIME_SELECT_BACKEND_H_

#include <memory>

#include "engine/api/options.h"
#include "engine/compiler/backend.h"

namespace gauntlet {

absl::StatusOr<std::unique_ptr<Backend>> SelectBackend(const Options& options,
                                                       std::shared_ptr<Ledger> ledger);

}  // namespace gauntlet

#endif  // ENGINE_RUNTIME_SELECT_BACKEND_H_
