// Computes a decoder's masks, positions and other such inputs from the number of earlier tokens.

#ifndef ENGINE_STATE_FEED_H_
#define ENGINE_STATE_FEED_H_

#include <optional>
#include <vector>

#include "engine/ir/expr.h"
#include "engine/state/decoder.h"

namespace gauntlet::state {

// With one sequence and an open length, the model sees a cache exactly as long as the past.
//
// Otherwise it sees a cache of fixed length, and a mask of the entries that exist. In a static
// cache those come first. In any other they come last, as in a batch that is padded on the left.
class Feed : public InputReader {
 public:
  // Adds kPastSymbol to `env`, if it is needed.
  Feed(const Decoder& decoder, Dim tokens, ShapeEnv& env, std::optional<int64_t> typical_past);

  const std::vector<TensorType>& types() const { return types_; }
  // Not for a cache. Throws GraphError.
  Expr ValueOf(int input, const Expr& tokens, const Expr& past) const;

  absl::StatusOr<std::vector<Dim>> ReadSizes(int input) override;
  absl::StatusOr<Tensor> ReadConstant(int input) override;
  std::optional<Tensor> FixedValueOf(int input) override;

 private:
  Dim CacheLength(int input) const;
  Shape ShapeOf(int input, const Dim& keys) const;
  Expr Mask(const TensorType& type, const Expr& past) const;

  const Decoder& decoder_;
  const Dim tokens_;
  std::optional<Dim> past_;  // if it is a symbol
  std::vector<TensorType> types_;
};

// Folds `node` if it only gathers from, or sums, a tensor of one repeated number. Masks of ones
// lead to such nodes.
std::optional<Expr> FoldUniform(const Node& node, const std::vector<Expr>& operands);

}  // namespace gauntlet::state

#endif  // ENGINE_STATE_FEED_H_
