// Takes what depends on position alone out of an attention's mask. For a causal model with padding:
//
//   before   attention(q, k, v, select(and(key <= query + past, is_token), 0, -inf))   [B, 1, M, N]
//   after    attention(q, k, v, select(is_token, 0, -inf)), with upper = past          [B, 1, 1, N]
//
// A finite fill, such as -65504, is taken out only if every row provably keeps a key. A row that
// keeps none averages all the values, which a band cannot express. Such a mask stays in memory, and
// its empty tiles are found at each call.

#include <cmath>
#include <map>

#include "engine/base/elements.h"
#include "engine/ir/attention.h"
#include "engine/passes/diagonals.h"
#include "engine/passes/passes.h"
#include "engine/types/dtype.h"

namespace gauntlet {
namespace {

using enum ScalarFn;

// Masks may share operands, and each level of them can double the work.
constexpr int kDeepest = 6;

// A mask that keeps what all of these keep.
struct Parts {
  Band band;
  std::optional<Expr> lengths;  // i64 [B or 1, 1, 1, 1]
  std::optional<Expr> rest;
  bool has_finite_fill = false;

  bool IsPositional() const { return !lengths && !rest; }
};

class Splitter {
 public:
  Splitter(Rewriting& rewriting, Shape scores, const ShapeEnv& env, bool takes_finite_fills)
      : rewriting_(rewriting),
        scores_(std::move(scores)),
        env_(env),
        takes_finite_fills_(takes_finite_fills) {}

  Parts Split(NodeView mask) && {
    parts_.rest = mask.dtype() == DType::kBool ? RestOfBool(mask, true, 0) : RestOfFloat(mask, 0);
    return std::move(parts_);
  }

 private:
  enum class Effect : uint8_t { kKeeps, kMasks, kMasksFinitely, kAdds };

  Effect EffectOfAdding(double value) const {
    if (value == 0) return Effect::kKeeps;
    if (value == -INFINITY) return Effect::kMasks;
    return takes_finite_fills_ && value <= -kMaskedBelow ? Effect::kMasksFinitely : Effect::kAdds;
  }

  // If `x` keeps one stretch of diagonals and masks the others.
  template <typename EffectOf>
  bool TakeBand(NodeView x, EffectOf effect_of) {
    const std::optional<Diagonals> diagonals = DiagonalsOf(x, scores_, env_);
    if (!diagonals) return false;
    std::vector<Effect> effects;
    for (const Tensor& value : diagonals->values)
      effects.push_back(effect_of(ToVector<double>(value)[0]));
    if (std::ranges::count(effects, Effect::kKeeps) != 1 ||
        std::ranges::count(effects, Effect::kAdds) > 0)
      return false;
    parts_.has_finite_fill |= std::ranges::count(effects, Effect::kMasksFinitely) > 0;
    const size_t kept = std::ranges::find(effects, Effect::kKeeps) - effects.begin();
    const auto is_in_reach = [](const Dim& end) {
      return std::abs(end.constant()) < Band::kNoLimit / 2;
    };
    if (!std::ranges::all_of(diagonals->breaks, is_in_reach)) return false;
    if (kept > 0) parts_.band = parts_.band.Within({.lower = diagonals->breaks[kept - 1]});
    if (kept < diagonals->breaks.size())
      parts_.band = parts_.band.Within({.upper = diagonals->breaks[kept] - 1});
    return true;
  }

  // If `x` is key + c < n, or the like, where n is one number for each sequence.
  bool TakeLengths(NodeView x, bool kept) {
    if (parts_.lengths || !(x.Is(kLess) || x.Is(kLessEqual)) || !IsSignedInteger(x[0].dtype()))
      return false;
    const NodeView limit = x[kept ? 1 : 0].WithoutBroadcast();
    const std::optional<Dim> offset = OffsetFromKey(x[kept ? 0 : 1], scores_, env_);
    if (!offset || Product(limit.shape()) != limit.shape()[0]) return false;
    const Dim lowest = *offset - (x.Is(kLess) == kept ? 0 : 1);
    // Clamping comes first, since the subtraction could overflow.
    parts_.lengths =
        rewriting_.Moved(limit).Cast(DType::kI64).Clamp(lowest, lowest + scores_[3]) - lowest;
    return true;
  }

  // What remains of a bool whose value `kept` keeps a key, as a bool that is true where it does.
  std::optional<Expr> RestOfBool(NodeView mask, bool kept, int depth) {
    const NodeView x = mask.WithoutBroadcast();
    const auto effect_of = [&](double value) {
      return (value != 0) == kept ? Effect::kKeeps : Effect::kMasks;
    };
    if (TakeBand(x, effect_of) || TakeLengths(x, kept)) return {};
    if (depth < kDeepest && x.Is(kept ? kAnd : kOr)) {
      const std::optional<Expr> first = RestOfBool(x[0], kept, depth + 1);
      return Both(kAnd, first, RestOfBool(x[1], kept, depth + 1));
    }
    if (const auto negated = x.WithNumber(kXor);
        negated && negated->number == 1 && depth < kDeepest)
      return RestOfBool(negated->node, !kept, depth + 1);
    return kept ? rewriting_.Moved(x) : !rewriting_.Moved(x);
  }

  std::optional<Expr> RestOfFloat(NodeView mask, int depth) {
    const NodeView x = mask.WithoutBroadcast();
    if (TakeBand(x, [&](double value) { return EffectOfAdding(value); })) return {};
    if (depth == kDeepest) return rewriting_.Moved(x);
    if (x.IsRounding()) {
      const std::optional<Expr> rest = RestOfFloat(x[0], depth + 1);
      return rest ? std::optional(rest->Cast(x.dtype())) : std::nullopt;
    }
    if (x.Is(kAdd)) {
      const std::optional<Expr> first = RestOfFloat(x[0], depth + 1);
      return Both(kAdd, first, RestOfFloat(x[1], depth + 1));
    }
    for (const int filled : {2, 1}) {
      if (!x.Is(kSelect) || x[filled].Uniform() != -INFINITY) continue;
      const std::optional<Expr> keeps = RestOfBool(x[0], filled == 2, depth + 1);
      const std::optional<Expr> added = RestOfFloat(x[3 - filled], depth + 1);
      if (!keeps) return added;
      return keeps->Select(added.value_or(keeps->With(keeps->builder().Scalar(x.dtype(), 0))),
                           -INFINITY);
    }
    return rewriting_.Moved(x);
  }

  static std::optional<Expr> Both(ScalarFn fn, std::optional<Expr> a, std::optional<Expr> b) {
    if (a && b) return a->Apply(fn, *b);
    return a ? a : b;
  }

  Rewriting& rewriting_;
  const Shape scores_;
  const ShapeEnv& env_;
  const bool takes_finite_fills_;
  Parts parts_;
};

bool LeavesNoRowEmpty(const Band& band, const Shape& scores, const ShapeEnv& env) {
  const auto holds = [&](const Dim& low, const Dim& high) {
    return env.IsProven(LessEqual(low, high));
  };
  return holds(0, band.upper) && (!band.has_lower() || holds(band.lower, scores[3] - scores[2])) &&
         (!band.has_lower() || !band.has_upper() || holds(band.lower, band.upper));
}

class Recovery {
 public:
  std::optional<Expr> operator()(Rewriting& rewriting, NodeView old) {
    if (!old.Is(Op::kAttention)) return {};
    const AttentionOperands at = OptionalOperandsOf(old.graph(), old.node().operands);
    if (!at.mask) return {};
    std::vector<Value> operands;
    for (int i = 0; i < std::ssize(old.node().operands); ++i)
      operands.push_back(rewriting.Moved(old[i]).value());
    Attention attention = Attention::Of(rewriting.Moved(old[0]).builder(), old.node(), operands);
    const ShapeEnv& env = attention.q.env();
    const Shape scores = env.Simplify(old[*at.mask].shape());
    const auto split = [&](int operand, bool takes_finite_fills) {
      const auto [known, is_new] = splits_.try_emplace({old[operand].value(), takes_finite_fills});
      if (is_new)
        known->second = Splitter(rewriting, scores, env, takes_finite_fills).Split(old[operand]);
      return known->second;
    };

    Parts parts = split(*at.mask, true);
    if (parts.has_finite_fill &&
        (!parts.IsPositional() || attention.spans ||
         !LeavesNoRowEmpty(parts.band.Within(attention.band), scores, env)))
      parts = split(*at.mask, false);
    const bool finds_structure = !parts.band.keeps_all() || parts.lengths;
    // The band of a node with spans counts from each sequence's own first query.
    if (finds_structure ? attention.spans.has_value() : parts.rest.has_value()) return {};
    if (at.gate) {
      const Parts gate = split(*at.gate, false);
      if (!gate.IsPositional() || gate.band != parts.band) return {};
    }
    attention.mask = parts.rest;
    attention.gate.reset();
    attention.band = attention.band.Within(parts.band);
    if (parts.lengths) {
      const Expr lengths = parts.lengths->Reshape({parts.lengths->dim(0)}).BroadcastTo({scores[0]});
      attention.spans = SpansOf(lengths, lengths.Like(0).BroadcastTo({scores[0]}));
    }
    return attention.Add();
  }

 private:
  std::map<std::pair<Value, bool>, Parts> splits_;  // layers share their masks
};

}  // namespace

Graph RecoverBands(const Graph& graph, ShapeEnv& env) {
  return Rewriting::Run(graph, env, Recovery());
}

}  // namespace gauntlet
