#include "engine/sparse/choose_sparse.h"

#include "absl/strings/str_format.h"
#include "engine/sparse/csr_matrix.h"

namespace gauntlet {
namespace {

// Compile time grows with the terms of a generated kernel.
constexpr size_t kMostUnrolledTerms = 1024;
constexpr int64_t kMostUnrolledRows = 512;
constexpr int64_t kLargestDensified = int64_t{1} << 26;
// A dense weight counts as sparse at this density when a sparse form is asked for by name.
constexpr double kSparseOnRequest = 0.5;

struct Choice {
  SparseMode form;
  std::string reason;
};

std::string_view NameOf(SparseMode form) {
  static constexpr std::string_view kNames[] = {"auto", "dense", "csr", "codegen", "2:4"};
  return kNames[static_cast<int>(form)];
}

// Above this density a dense GEMM is the quicker way. Tensor cores push it far down.
double BreakEvenDensity(const Capabilities& capabilities) {
  return capabilities.is_accelerator ? 0.005 : 0.02;
}

Choice Choose(const CsrMatrix& matrix, SparseMode mode, const Capabilities& capabilities) {
  const bool can_unroll =
      matrix.values.size() <= kMostUnrolledTerms && matrix.rows() <= kMostUnrolledRows;
  const bool can_densify = matrix.rows() * matrix.columns <= kLargestDensified;
  switch (mode) {
    case SparseMode::kCsr:
      return {mode, ""};
    case SparseMode::kCodegen:
      return can_unroll ? Choice{mode, ""}
                        : Choice{SparseMode::kCsr, "the pattern is too large to unroll"};
    case SparseMode::kDense:
      return can_densify ? Choice{mode, ""}
                         : Choice{SparseMode::kCsr, "it is too large to make dense"};
    case SparseMode::kTwoOfFour:
      return {can_densify ? SparseMode::kDense : SparseMode::kCsr, "there is no 2:4 kernel"};
    case SparseMode::kAuto:
      break;
  }
  if (can_unroll && capabilities.is_accelerator)
    return {SparseMode::kCodegen, "a small fixed pattern"};
  if (can_densify && matrix.density() > BreakEvenDensity(capabilities))
    return {SparseMode::kDense, "too full for csr to gain"};
  return {SparseMode::kCsr, "mostly zeros"};
}

}  // namespace

Graph ChooseSparseForms(const Graph& graph, ShapeEnv& env, SparseMode mode,
                        const Capabilities& capabilities, Ledger& ledger) {
  const bool names_sparse_form = mode != SparseMode::kAuto && mode != SparseMode::kDense;
  bool found_any = false;
  Graph result = Rewrite(
      graph, env,
      [&](Builder& b, Value old, std::span<const Value> operands) -> std::optional<Value> {
        const Node& node = graph[old];
        std::optional<CsrMatrix> matrix;
        if (node.op == Op::kSparseLinear) {
          found_any = true;
          matrix = SparseOperandOf(graph, node);
        } else if (node.op == Op::kLinear && !node.is_weight && mode != SparseMode::kDense) {
          matrix = MostlyZeroWeightOf(
              graph, node, names_sparse_form ? kSparseOnRequest : BreakEvenDensity(capabilities));
        }
        if (!matrix) return {};
        found_any = true;

        const Choice choice = Choose(*matrix, mode, capabilities);
        if (!choice.reason.empty()) {
          ledger.Note(mode == SparseMode::kAuto ? &Report::decisions : &Report::fallbacks,
                      absl::StrFormat("sparse=%s: %s (%dx%d, %d non-zeros) runs as %s: %s",
                                      NameOf(mode), node.origin, matrix->rows(), matrix->columns,
                                      matrix->values.size(), NameOf(choice.form), choice.reason));
        }
        if (choice.form == SparseMode::kDense) {
          return node.op == Op::kLinear ? std::nullopt
                                        : std::optional(DenseProduct(b, operands[0], *matrix));
        }
        if (choice.form == SparseMode::kCodegen) ledger.Note(&Report::paths, "sparse:codegen");
        Value product = (choice.form == SparseMode::kCsr ? CsrProduct : UnrolledProduct)(
            b, operands[0], *matrix);
        if (node.op == Op::kLinear && operands.size() == 3)
          product = b.Map(ScalarFn::kAdd, {product, operands[2]});
        return b.Map(node.attributes.fn, {product});
      });
  if (names_sparse_form && !found_any) {
    ledger.Note(&Report::fallbacks, absl::StrCat("sparse=", NameOf(mode),
                                                 " found no operand that is at least half zeros"));
  }
  return result;
}

}  // namespace gauntlet
