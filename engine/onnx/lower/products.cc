// Products of matrices, Einsum and Det.

#include <algorithm>
#include <map>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "engine/ir/composites.h"
#include "engine/onnx/import/constants.h"
#include "engine/onnx/lower/common.h"

namespace gauntlet::lower {
namespace {

// Floats that it changes come back in f32 or better.
Expr ScaledBy(const Expr& x, double factor) {
  if (factor == 1) return x;
  if (IsFloat(x.dtype())) return x.Widened() * factor;
  return (x.Cast(DType::kF64) * factor).Cast(x.dtype());
}

Expr Gemm(NodeContext& n) {
  Require((n[0].rank() == 2 || n.opset() >= 29) && n[1].rank() == 2,
          "needs matrices, and has ranks ", n[0].rank(), " and ", n[1].rank());
  const Expr a = n.Flag("transA") && n[0].rank() > 1 ? n[0].SwapAxes(-1, -2) : n[0];
  const Expr b = n.Flag("transB") ? n[1].SwapAxes(0, 1) : n[1];
  const double beta = n.Has(2) ? n.Float("beta", 1) : 0;
  return ScaledMatMul(n, a, b, n.Float("alpha", 1),
                      beta == 0 ? std::nullopt : std::optional(ScaledBy(n[2], beta)));
}

// Each row times the matrices of the groups that it selects.
Expr GroupedMatMul(NodeContext& n) {
  enum Input : uint8_t { kRows, kWeights, kGroups, kBias };
  const Expr x = n[kRows];
  const Expr groups = n[kGroups];
  Require(x.rank() == 2 && n[kWeights].rank() == 3 && groups.rank() == 2,
          "needs inputs of ranks 2, 3 and 2");
  Require(n.Decide(Equal(groups.dim(0), x.dim(0))), "it needs one row of groups for each row");
  const Expr w = n.Flag("transB") ? n[kWeights].SwapAxes(1, 2) : n[kWeights];
  const DType dtype = n.Has(kBias) ? AtLeastF32(x.dtype()) : x.dtype();
  // Copying each row's matrices pays only while there are fewer of those than groups.
  const Expr y =
      n.Decide(Less(Product(groups.shape()), w.dim(0)))
          ? MatMul(n, x.Unsqueeze(1).Unsqueeze(1), w.Gather(groups, 0), dtype).Squeeze(2)
          : GatherAt(MatMul(n, x, w, dtype),
                     {{{groups.Cast(DType::kI64)}, {groups.Positions(0), /*trusted=*/true}}});
  return n.Has(kBias) ? (y + n[kBias].Widened().Gather(groups, 0)).Cast(x.dtype()) : y;
}

// A tensor with one letter per axis. The axes of an ellipsis get bytes below 'A', by position from
// the end, so that they sort first and broadcast against each other.
struct Labeled {
  Expr x;
  std::string labels;

  int AxisOf(char label) const { return static_cast<int>(labels.find(label)); }
  bool Has(char label) const { return labels.find(label) != std::string::npos; }
  Shape SizesOf(const std::string& some) const {
    Shape sizes;
    for (char label : some) sizes.push_back(x.dim(AxisOf(label)));
    return sizes;
  }
  Expr InOrder(const std::string& order) const {
    std::vector<int> axes;
    for (char label : order) axes.push_back(AxisOf(label));
    return x.Transpose(std::move(axes));
  }
};

std::string ExpandEllipsis(std::string term, int64_t axes) {
  const size_t at = term.find("...");
  if (at != std::string::npos) term.erase(at, 3);
  Require(std::ranges::all_of(term, absl::ascii_isalpha), "its equation is malformed");
  if (at == std::string::npos) return term;
  Require(axes >= 0 && axes < 'A', "its equation does not fit the ranks of its inputs");
  for (int64_t i = 1; i <= axes; ++i) term.insert(at, 1, static_cast<char>('A' - i));
  return term;
}

// A repeated letter takes the diagonal.
Labeled WithDistinctLabels(Labeled term) {
  for (int second = term.x.rank() - 1; second > 0; --second) {
    const int first = term.AxisOf(term.labels[second]);
    if (first == second) continue;
    const Dim size = term.x.dim(first);
    Require(term.x.builder().Decide(Equal(size, term.x.dim(second))), "a diagonal is not square");
    const Expr square =
        term.x.MoveAxis(second, first + 1).ReshapeAxes(first, first + 2, {size * size});
    term.x = square.Gather(Iota(square.builder(), size) * (size + 1), first);
    term.labels.erase(second, 1);
  }
  return term;
}

// Sums over the letters that are not needed.
Labeled Keep(const NodeContext& n, Labeled term, const std::string& needed) {
  std::string kept;
  std::string summed;
  std::vector<int> axes;
  for (char label : term.labels) {
    const bool is_needed = needed.find(label) != std::string::npos;
    (is_needed ? kept : summed) += label;
    if (!is_needed) axes.push_back(term.AxisOf(label));
  }
  if (axes.empty() || !n.constants().IsSparse(term.x)) {
    return {WithoutAxes(term.x.Sum(axes), axes), kept};
  }
  const Dim count = Product(term.SizesOf(summed));
  const Expr matrix = term.InOrder(kept + summed).Reshape({Product(term.SizesOf(kept)), count});
  return {MatMul(n, matrix, matrix.Like(1).BroadcastTo({count})).Reshape(term.SizesOf(kept)), kept};
}

Labeled Contract(const NodeContext& n, Labeled a, Labeled b, const std::string& needed) {
  a = Keep(n, a, needed + b.labels);
  b = Keep(n, b, needed + a.labels);
  std::string batch;
  std::string summed;
  std::string left;
  std::string right;
  Shape a_shape = a.x.shape();
  Shape b_shape = b.x.shape();
  for (char label : a.labels) {
    (!b.Has(label) ? left : needed.find(label) != std::string::npos ? batch : summed) += label;
    if (!b.Has(label)) continue;
    Dim& a_size = a_shape[a.AxisOf(label)];
    Dim& b_size = b_shape[b.AxisOf(label)];
    a_size = b_size = n.builder().BroadcastShapes({a_size}, {b_size})[0];
  }
  for (char label : b.labels) {
    if (!a.Has(label)) right += label;
  }
  a.x = a.x.BroadcastTo(a_shape);
  b.x = b.x.BroadcastTo(b_shape);

  Shape a_matrices = a.SizesOf(batch);
  Shape b_matrices = a_matrices;
  const Dim inner = Product(a.SizesOf(summed));
  a_matrices.insert(a_matrices.end(), {Product(a.SizesOf(left)), inner});
  b_matrices.insert(b_matrices.end(), {inner, Product(b.SizesOf(right))});
  const Expr x = a.InOrder(batch + left + summed).Reshape(a_matrices);
  const Expr y = b.InOrder(batch + summed + right).Reshape(b_matrices);
  Shape shape = a.SizesOf(batch + left);
  for (const Dim& size : b.SizesOf(right)) shape.push_back(size);
  return {(summed.empty() ? x * y : MatMul(n, x, y)).Reshape(shape), batch + left + right};
}

// Without "->", the result has the ellipsis and then the letters that appear once, in order.
std::string ImplicitResult(const std::map<char, int>& counts) {
  std::string result;
  for (const auto& [label, count] : counts) {
    if (label < 'A' || count == 1) result += label;
  }
  return result;
}

Expr Einsum(NodeContext& n) {
  Require(n.Attribute("equation").strings.size() == 1, "its equation is not a string");
  std::string equation = n.Attribute("equation").strings[0];
  std::erase(equation, ' ');
  const std::vector<std::string> sides = absl::StrSplit(equation, "->");
  const std::vector<std::string> written = absl::StrSplit(sides[0], ',');
  Require(sides.size() <= 2 && std::ssize(written) == n.input_count(), "its equation '", equation,
          "' does not have one term for each of ", n.input_count(), " inputs");
  std::vector<Labeled> terms;
  std::map<char, int> counts;
  for (int i = 0; i < n.input_count(); ++i) {
    const std::string labels = ExpandEllipsis(written[i], n[i].rank() + 3 - std::ssize(written[i]));
    Require(std::ssize(labels) == n[i].rank(), "'", written[i], "' does not fit rank ",
            n[i].rank());
    for (char label : labels) ++counts[label];
    terms.push_back(WithDistinctLabels({n[i], labels}));
  }
  const std::string result =
      sides.size() == 1
          ? ImplicitResult(counts)
          : ExpandEllipsis(sides[1], std::distance(counts.begin(), counts.lower_bound('A')));
  for (char label : result) {
    Require(counts.contains(label) && std::ranges::count(result, label) == 1, "the result of '",
            equation, "' has a letter twice, or one that no input has");
  }

  // Any einsum but a single contraction of two operands has intermediate values, which may overflow
  // 16 bits.
  const bool sums_alone = std::ranges::any_of(terms, [&](const Labeled& term) {
    return std::ranges::any_of(term.labels, [&](char label) {
      return result.find(label) == std::string::npos &&
             std::ranges::count_if(terms, [&](const Labeled& other) { return other.Has(label); }) ==
                 1;
    });
  });
  if (terms.size() > 2 || sums_alone) {
    for (Labeled& term : terms) term.x = term.x.Widened();
  }
  // A sparse operand goes last, so that what it is contracted with is all the rest.
  std::ranges::stable_partition(
      terms, [&](const Labeled& term) { return !n.constants().IsSparse(term.x); });
  Labeled product = terms[0];
  for (size_t next = 1; next < terms.size(); ++next) {
    std::string needed = result;
    for (size_t later = next + 1; later < terms.size(); ++later) needed += terms[later].labels;
    product = Contract(n, product, terms[next], needed);
  }
  return Keep(n, product, result).InOrder(result).Cast(n[0].dtype());
}

// Gaussian elimination with partial pivoting, on all matrices at once.
Expr Det(NodeContext& n) {
  constexpr int64_t kLargest = 64;
  Expr a = n[0].Widened();
  const int64_t size = n.Pin(a.dim(-1));
  Require(n.Decide(Equal(a.dim(-2), size)), "the matrices are not square");
  if (size > kLargest) Refuse("matrices larger than ", kLargest, " are not supported");
  const int rows = a.rank() - 2;
  Shape batch = a.shape();
  batch.resize(rows);
  Expr result = a.Like(1).BroadcastTo(batch);
  for (int64_t left = size; left > 0; --left) {
    const Expr best =
        ArgExtreme(a.Slice(-1, 0, 1).Apply(ScalarFn::kAbs), ScalarFn::kMax, rows, /*last=*/false);
    const Expr row = a.Positions(rows);
    const Expr swapped = row.Equals(0).Select(best, row.Equals(best).Select(0, row));
    a = TakeAlong(a, swapped.BroadcastTo(a.shape()), rows);
    const Expr pivot = a.Slice(rows, 0, 1).Slice(-1, 0, 1);
    result = result * best.Equals(0).Select(pivot, -pivot).Reshape(batch);
    const Expr below = a.Slice(rows, 1, left - 1);
    const Expr factors = below.Slice(-1, 0, 1) / pivot.Equals(0).Select(1, pivot);
    a = below.Slice(-1, 1, left - 1) - factors * a.Slice(rows, 0, 1).Slice(-1, 1, left - 1);
  }
  return result.Cast(n[0].dtype());
}

}  // namespace

Expr MatMul(const NodeContext& n, Expr a, Expr b, std::optional<DType> result) {
  Require(a.rank() > 0 && b.rank() > 0, "cannot multiply a scalar as a matrix");
  if (b.rank() == 1) {
    const Expr column = MatMul(n, a, b.Unsqueeze(1), result);
    return column.Squeeze(-1);
  }
  if (a.rank() == 1) return MatMul(n, a.Unsqueeze(0), b, result).Squeeze(-2);
  const DType dtype = result.value_or(a.dtype());
  const auto is_sparse_matrix = [&](const Expr& x) {
    return n.constants().IsSparse(x) && x.Count(0, x.rank() - 2) == 1;
  };
  const auto transposed_product = [&](const Expr& x, const Expr& w) {
    const Expr y = n.constants().SparseLinear(x, w.ReshapeAxes(0, w.rank() - 2, {}), dtype);
    return y.ReshapeAxes(0, 0, Shape(std::max(w.rank() - x.rank(), 0), 1));
  };
  if (is_sparse_matrix(b)) return transposed_product(a, b.SwapAxes(-1, -2));
  if (is_sparse_matrix(a)) return transposed_product(b.SwapAxes(-1, -2), a).SwapAxes(-1, -2);
  return n.Of(n.builder().MatMul(a.value(), b.value(), dtype));
}

Expr ScaledMatMul(const NodeContext& n, const Expr& a, const Expr& b, double factor,
                  const std::optional<Expr>& addend) {
  if (factor == 1 && !addend) return MatMul(n, a, b);
  // A kLinear adds its bias before it rounds, so it needs no wider result.
  if (Is16BitFloat(a.dtype()) && factor == 1 && b.rank() == 2 && addend->node().is_weight &&
      addend->dtype() == a.dtype() && addend->shape() == Shape{b.dim(1)} &&
      !n.constants().IsSparse(a) && !n.constants().IsSparse(b)) {
    return n.Of(n.builder().Linear(a.value(), b.SwapAxes(0, 1).value(), addend->value()));
  }
  Expr result = ScaledBy(MatMul(n, a, b, AtLeastF32(a.dtype())), factor);
  if (addend) result = result + addend->Widened().BroadcastTo(result.shape());
  return result.Cast(a.dtype());
}

LoweringTable Products() {
  return {
      {"MatMul", +[](NodeContext& n) { return MatMul(n, n[0], n[1]); }},
      {"Gemm", Gemm},
      {"GroupedMatMul", GroupedMatMul},
      {"Einsum", Einsum},
      {"Det", Det},
  };
}

}  // namespace gauntlet::lower
