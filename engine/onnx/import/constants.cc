#include "engine/onnx/import/constants.h"

#include <algorithm>
#include <climits>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "engine/types/dtype.h"
#include "support/hash.h"

namespace gauntlet {
namespace {

constexpr int64_t kMaxHashedBytes = 4096;
constexpr int64_t kMaxMadeDense = int64_t{1} << 24;  // elements

// Uniform values, seeded by the weight's name. A matrix is scaled by its fan-in, so that a layer's
// output is about as large as its input. A vector is near 1, or near 0 if it is named as a bias,
// beta or mean.
Expr RandomWeight(Builder& builder, const OnnxConstant& constant, const std::string& name) {
  const Shape shape = ToShape(constant.shape);
  const int64_t count = ElementCount(constant.shape);
  const Dim seed = static_cast<int64_t>(StableHash(name) >> 2);
  const Expr bits = (Iota(builder, count) + seed).Apply(ScalarFn::kScramble) & 0xFFFFFF;
  if (!IsFloat(constant.dtype)) {
    // Narrow integers are quantized weights. Wide ones are indices, for which only zero is safe.
    if (ElementBits(constant.dtype) <= 8) return bits.Cast(constant.dtype).Reshape(shape);
    return bits.Like(0).Cast(constant.dtype).BroadcastTo(shape);
  }
  double center = 0;
  double radius = 0.1;
  if (count > 0 &&
      std::ranges::count_if(constant.shape, [](int64_t size) { return size > 1; }) > 1) {
    const int64_t fan_in =
        constant.shape[0] == 1 ? constant.shape.back() : count / constant.shape[0];
    radius = std::sqrt(3 / static_cast<double>(fan_in));
  } else {
    const std::string lower = absl::AsciiStrToLower(name);
    const auto is_named = [&](std::string_view word) { return absl::StrContains(lower, word); };
    center = is_named("bias") || is_named("beta") || is_named("mean") ? 0 : 1;
  }
  const Expr values = bits.Cast(DType::kF32) * (radius * 0x1p-23) + (center - radius);
  return values.Cast(constant.dtype).Reshape(shape);
}

}  // namespace

Value Constants::Add(const OnnxConstant& constant, const std::string& name,
                     std::optional<OnnxId> id) {
  if (constant.kind == OnnxConstant::Kind::kRandom) {
    return RandomWeight(builder_, constant, name).value();
  }
  if (constant.kind == OnnxConstant::Kind::kShared) {
    return builder_.Add({.op = Op::kShared,
                         .type = {constant.dtype, ToShape(constant.shape)},
                         .attributes = {.index = constant.shared_index},
                         .shared = shared_});
  }
  if (constant.kind == OnnxConstant::Kind::kDense) {
    if (!id || constant.values.bytes() <= kMaxHashedBytes)
      return builder_.Constant(constant.values);
    return builder_.Constant(constant.values, CombineHashes(StableHash(name), *id));
  }
  const Expr values(builder_, builder_.Constant(constant.values));
  const Expr dense =
      ScatterRows(ElementCount(constant.shape), values.With(builder_.Constant(constant.positions)),
                  values.Unsqueeze(1), ScalarFn::kIdentity);
  sparse_.insert_or_assign(dense.node().hash, Sparse{name, &constant});
  return dense.Reshape(ToShape(constant.shape)).value();
}

Expr Constants::AddCsr(const CsrInput& csr, const std::string& name) {
  const Dim rows = csr.offsets.dim(0) - 1;
  const Expr dense =
      ScatterRows(rows * csr.width, PositionsOf(csr), csr.values.Unsqueeze(1), ScalarFn::kAdd);
  sparse_.insert_or_assign(dense.node().hash, Sparse{.name = name, .input = csr});
  return dense.Reshape({rows, csr.width});
}

bool Constants::IsSparse(const Expr& x) const {
  return !sparse_.empty() && sparse_.contains(SparseSource(x).node().hash);
}

Expr Constants::SparseLinear(const Expr& x, const Expr& w, DType result) const {
  const Sparse& sparse = sparse_.at(SparseSource(w).node().hash);
  Require(builder_.Decide(Equal(x.dim(-1), w.dim(1))), "cannot contract a size of ",
          builder_.env().Hint(x.dim(-1)), " with the ", builder_.env().Hint(w.dim(1)),
          " of the sparse '", sparse.name, "'");
  const Dim count = sparse.input ? sparse.input->values.dim(0) : sparse.constant->values.size();
  for (const Dim& size : {w.dim(0), w.dim(1), count}) {
    if (builder_.Decide(Less(size, INT32_MAX))) continue;
    throw GraphError(Refusal("the sparse '", sparse.name, "' is too large for 32-bit indices"));
  }
  return sparse.input ? TimesInput(x, w, *sparse.input, result)
                      : TimesConstant(x, w, *sparse.constant, result);
}

void Constants::CheckNoneMadeDense(const Graph& graph) const {
  if (sparse_.empty()) return;
  for (const Node& node : graph.nodes) {
    const auto found = sparse_.find(node.hash);
    if (found == sparse_.end() ||
        builder_.env().Decide(LessEqual(node.type.shape[0], kMaxMadeDense), node.origin))
      continue;
    throw GraphError(Refusal(
        "the sparse '", found->second.name, "' has ", builder_.env().Hint(node.type.shape[0]),
        " elements, too many to make dense; it can be a matrix of MatMul, Gemm or "
        "Einsum, and nothing else"));
  }
}

}  // namespace gauntlet
