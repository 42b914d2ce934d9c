// docs/sparse.md gives the rules for each choice.
//
// With `codegen`, one thread computes every row of the product for one sample. The ops that produce
// the dense operand are fused in, so an outer product never exists in memory. Later ops are fused
// too if they are elementwise or move whole axes, and have one reader. A large pattern is split by
// rows into kernels that compile side by side.

#include "engine/sparse/choose_sparse.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "engine/sparse/csr_matrix.h"
#include "engine/sparse/two_of_four.h"
#include "engine/types/dtype.h"

namespace gauntlet {
namespace {

// Compile time grows with the terms of generated kernels. A row is never split between two.
constexpr size_t kMostUnrolledTerms = 2560;
constexpr int64_t kMostUnrolledRows = 1024;
constexpr int64_t kLongestUnrolledRow = 512;
// Beyond these a thread runs out of registers, or alone takes longer than a GEMM would.
constexpr int64_t kMostColumnsWorthUnrolling = 256;
constexpr size_t kMostTermsWorthUnrolling = 1024;

constexpr int64_t kLargestDensified = int64_t{1} << 26;

// If the user asks for a sparse form, a dense weight is converted up to this density.
constexpr double kSparseOnRequest = 0.5;

// Sparse tensor cores gain only where arithmetic, not memory or the launch, is the limit.
constexpr int64_t kFewestRowsWorthCompressing = 2048;
constexpr int64_t kShortestSideWorthCompressing = 2048;

struct Choice {
  SparseMode form;
  std::string reason;
};

std::string_view NameOf(SparseMode form) {
  static constexpr std::string_view kNames[] = {"auto", "dense", "csr", "codegen", "2:4"};
  return kNames[static_cast<int>(form)];
}

bool CanUnroll(const CsrMatrix& matrix) {
  const auto is_too_long = [](int64_t start, int64_t end) {
    return end - start > kLongestUnrolledRow;
  };
  return matrix.values.size() <= kMostUnrolledTerms && matrix.rows() <= kMostUnrolledRows &&
         std::ranges::adjacent_find(matrix.offsets, is_too_long) == matrix.offsets.end();
}

class Chooser {
 public:
  Chooser(const Graph& graph, const Options& options, const Capabilities& capabilities,
          Reporter& reporter)
      : graph_(graph),
        options_(options),
        mode_(options.sparse),
        capabilities_(capabilities),
        reporter_(reporter) {}

  std::optional<Value> Rewrite(Builder& b, const Node& node, std::span<const Value> operands) {
    if (node.op == Op::kSparseLinear) {
      found_any_ = true;
      const std::optional<CsrMatrix> matrix = SparseOperandOf(graph_, node);
      if (matrix) return WithMatrix(b, node, operands, *matrix);
      if (mode_ != SparseMode::kCsr)
        Explain(node.origin, {SparseMode::kCsr, "its pattern is known only at run time"});
      return {};
    }
    if (node.op != Op::kLinear || node.is_weight || !graph_[node.operands[1]].is_weight ||
        Product(graph_[node.operands[1]].type.shape) == 0 || mode_ == SparseMode::kDense)
      return {};
    if (mode_ != SparseMode::kTwoOfFour) {
      const std::optional<CsrMatrix> matrix = MostlyZeroWeightOf(
          graph_, node, mode_ == SparseMode::kAuto ? DensityWorthReading(node) : kSparseOnRequest);
      found_any_ |= matrix.has_value();
      if (matrix) return WithMatrix(b, node, operands, *matrix);
    }
    Node linear = node;
    linear.operands.assign(operands.begin(), operands.end());
    return DenseOrCompressed(b, std::move(linear));
  }

  void Finish() const {
    if (!unpruned_.empty()) {
      reporter_.Note(
          &Report::fallbacks,
          absl::StrFormat("sparse=2:4: layers whose weights lack the pattern stay dense (%d, "
                          "such as %s); sparse=2:4+prune would prune them",
                          unpruned_.size(), unpruned_.front()));
    } else if (!found_any_ && mode_ != SparseMode::kAuto && mode_ != SparseMode::kDense) {
      reporter_.Note(
          &Report::fallbacks,
          absl::StrCat("sparse=", NameOf(mode_), " found no operand that is at least half zeros"));
    }
  }

 private:
  // What a dense product of this type would multiply.
  DType ContractedType(DType stored) const {
    if (stored != DType::kF32 && !Is16BitFloat(stored)) return stored;
    if (options_.dtype == Precision::kFp16) return DType::kF16;
    if (options_.dtype == Precision::kBf16) return DType::kBF16;
    return options_.dtype == Precision::kModel ? stored : DType::kF32;
  }

  // Above this density a dense GEMM of many rows is the quicker way. Tensor cores push it far down.
  double BreakEvenDensity(DType stored) const {
    const bool is_narrow =
        ContractedType(stored) != DType::kF32 || options_.dtype == Precision::kTf32;
    const SparseCosts& costs = capabilities_.sparse_costs;
    return is_narrow ? costs.csr_density_against_narrow_gemm : costs.csr_density;
  }

  // A small weight is cheap to read, and may be worth unrolling at a higher density.
  double DensityWorthReading(const Node& linear) const {
    constexpr double kHighestUnrolled = 0.1;
    const Shape& shape = graph_[linear.operands[1]].type.shape;
    const double unrolled =
        kMostTermsWorthUnrolling / static_cast<double>(Product(shape).constant());
    const bool may_unroll = capabilities_.sparse_costs.unrolling_pays &&
                            shape[1].constant() <= kMostColumnsWorthUnrolling;
    return std::max(BreakEvenDensity(linear.type.dtype),
                    may_unroll ? std::min(unrolled, kHighestUnrolled) : 0);
  }

  void Explain(std::string_view operand, const Choice& choice) const {
    reporter_.Note(mode_ == SparseMode::kAuto ? &Report::decisions : &Report::fallbacks,
                   absl::StrFormat("sparse=%s: %s runs as %s: %s", NameOf(mode_), operand,
                                   NameOf(choice.form), choice.reason));
  }

  Choice Choose(const CsrMatrix& matrix) const {
    const int64_t size = matrix.rows() * matrix.columns;
    if (mode_ == SparseMode::kCsr) return {mode_, ""};
    if (mode_ == SparseMode::kCodegen) {
      return CanUnroll(matrix) ? Choice{mode_, ""}
                               : Choice{SparseMode::kCsr, "the pattern is too large to unroll"};
    }
    if (size > kLargestDensified) return {SparseMode::kCsr, "it is too large to make dense"};
    if (mode_ != SparseMode::kAuto) return {SparseMode::kDense, ""};
    if (capabilities_.sparse_costs.unrolling_pays && CanUnroll(matrix) &&
        matrix.columns <= kMostColumnsWorthUnrolling &&
        matrix.values.size() <= kMostTermsWorthUnrolling)
      return {SparseMode::kCodegen, "a small fixed pattern"};
    if (matrix.density() > BreakEvenDensity(matrix.dtype))
      return {SparseMode::kDense, "too full for csr to gain"};
    if (size < capabilities_.sparse_costs.smallest_matrix_worth_csr)
      return {SparseMode::kDense, "too small for csr to gain"};
    return {SparseMode::kCsr, "mostly zeros"};
  }

  Value WithMatrix(Builder& b, const Node& node, std::span<const Value> operands,
                   const CsrMatrix& matrix) {
    const Choice choice = Choose(matrix);
    if (!choice.reason.empty()) {
      Explain(absl::StrFormat("%s (%dx%d, %d non-zeros)", node.origin, matrix.rows(),
                              matrix.columns, matrix.values.size()),
              choice);
    }
    if (choice.form == SparseMode::kDense) {
      if (node.op == Op::kLinear) return b.AddLike(node, operands);
      return DenseOrCompressed(b, {.op = Op::kLinear,
                                   .type = node.type,
                                   .operands = {operands[0], DenseWeight(b, matrix)},
                                   .origin = node.origin});
    }
    if (choice.form == SparseMode::kCodegen) reporter_.Note(&Report::paths, "sparse:codegen");
    Value product =
        (choice.form == SparseMode::kCsr ? CsrProduct : UnrolledProduct)(b, operands[0], matrix);
    if (node.op == Op::kLinear && operands.size() == 3)
      product = b.Map(ScalarFn::kAdd, {product, operands[2]});
    return b.Map(node.attributes.fn, {product});
  }

  // The operands of `linear` are the builder's.
  Value DenseOrCompressed(Builder& b, Node linear) {
    if (mode_ == SparseMode::kTwoOfFour) linear.attributes.two_of_four = MakeFitPattern(b, linear);
    if (mode_ == SparseMode::kAuto && capabilities_.why_no_compressed_gemm != nullptr &&
        FollowsTwoOfFour(b.graph(), linear.operands[1], /*may_evaluate=*/false)) {
      const Choice choice = ChooseForPattern(b, linear);
      Explain(linear.origin + " (in the 2:4 pattern)", choice);
      linear.attributes.two_of_four = choice.form == SparseMode::kTwoOfFour;
    }
    return b.Add(std::move(linear));
  }

  bool MakeFitPattern(Builder& b, Node& linear) {
    found_any_ = true;
    Value& weight = linear.operands[1];
    if (FollowsTwoOfFour(b.graph(), weight, /*may_evaluate=*/true)) return true;
    if (!options_.prune) {
      unpruned_.push_back(linear.origin);
      return false;
    }
    const std::optional<double> loss = LossOfPruning(b.graph(), weight);
    reporter_.Note(
        &Report::decisions,
        absl::StrCat("sparse=2:4+prune: ", linear.origin, " was pruned, ",
                     loss ? absl::StrFormat("with a relative error of %.3f in its weights", *loss)
                          : "and its loss not measured, as its weights are generated"));
    weight = PrunedToTwoOfFour(b, weight);
    return true;
  }

  Choice ChooseForPattern(Builder& b, const Node& linear) const {
    const Shape weight = b.shape(linear.operands[1]);
    if (options_.quant != Quantization()) return {SparseMode::kDense, "it may be quantized"};
    if (std::min(weight[0].constant(), weight[1].constant()) < kShortestSideWorthCompressing)
      return {SparseMode::kDense, "too small for 2:4 to gain"};
    if (const auto obstacle =
            capabilities_.why_no_compressed_gemm(ContractedType(b.dtype(linear.operands[1]))))
      return {SparseMode::kDense, *obstacle};
    // This is a guard, so that a later call with few rows gets a plan of its own.
    const Dim rows = Product(std::span(linear.type.shape).first(linear.type.rank() - 1));
    if (!b.Decide(LessEqual(kFewestRowsWorthCompressing, rows)))
      return {SparseMode::kDense,
              absl::StrCat("2:4 does not gain below ", kFewestRowsWorthCompressing, " rows")};
    return {SparseMode::kTwoOfFour, "a large product"};
  }

  const Graph& graph_;
  const Options& options_;
  const SparseMode mode_;
  const Capabilities& capabilities_;
  Reporter& reporter_;
  bool found_any_ = false;
  std::vector<std::string> unpruned_;
};

}  // namespace

Graph ChooseSparseForms(const Graph& graph, ShapeEnv& env, const Options& options,
                        const Capabilities& capabilities, Reporter& reporter) {
  Chooser chooser(graph, options, capabilities, reporter);
  Graph result = Rewrite(graph, env, [&](Builder& b, Value old, std::span<const Value> operands) {
    return chooser.Rewrite(b, graph[old], operands);
  });
  chooser.Finish();
  return result;
}

}  // namespace gauntlet
