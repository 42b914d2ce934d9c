// One compilation of a piece, and the inputs that it is right for.

#ifndef ENGINE_RUNTIME_VARIANT_H_
#define ENGINE_RUNTIME_VARIANT_H_

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/backends/backend.h"
#include "engine/program/program.h"
#include "engine/runtime/weight_set.h"
#include "engine/types/tensor_ref.h"

namespace gauntlet {

enum class InputContents : uint8_t {
  kFilled,
  kOnlyShapes,  // only those that decide a shape hold their values yet
  kUnsure,      // the piece has to run, but the buffers of its call may not be filled yet
};

// The inputs of one call. Few plans need any of their values.
class CallInputs {
 public:
  using Fetch = std::function<absl::StatusOr<Tensor>(const TensorRef&)>;

  // `fetch` copies a tensor to the host. `weights` is null for a model that shares none.
  CallInputs(std::span<const TensorRef> refs, InputContents contents, Fetch fetch,
             WeightSet* weights = nullptr)
      : refs_(refs), contents_(contents), fetch_(std::move(fetch)), weights_(weights) {}

  InputContents contents() const { return contents_; }

  std::span<const TensorRef> refs() const { return refs_; }
  absl::StatusOr<Tensor> ValueOf(int input);
  absl::StatusOr<std::vector<Tensor>> AllValues();

  WeightSet* weights() const { return weights_; }
  absl::StatusOr<Tensor> ValueOfWeight(int index) const;

 private:
  std::span<const TensorRef> refs_;
  InputContents contents_;
  Fetch fetch_;
  WeightSet* weights_;
  std::map<int, Tensor> fetched_;
};

struct Variant {
  // Each size and each element below is a constant or one symbol, which is never negative.
  std::vector<TensorType> inputs;
  std::map<int, std::vector<Dim>> size_inputs;  // integer inputs whose elements are sizes
  std::map<int, Tensor> constant_inputs;        // inputs that must have these very contents
  std::map<int, uint64_t> read_weights;  // the keys of the shared weights whose values it used
  std::vector<Guard> guards;

  std::optional<GraphBreak> graph_break;  // if set, there is no executable
  std::shared_ptr<const Executable> executable;
  // In place of the executable, if the model shares weights: each WeightSet loads it for itself.
  std::shared_ptr<const Plan> unbound_plan;
  std::vector<TensorType> outputs;

  // The values of the symbols, or nothing if the inputs do not fit. Then `why_not`, if given, says
  // how they differ, in the names of `piece`.
  absl::StatusOr<std::optional<Bindings>> Match(CallInputs& call, const Piece& piece,
                                                std::string* why_not = nullptr) const;
};

}  // namespace gauntlet

#endif  // ENGINE_RUNTIME_VARIANT_H_
