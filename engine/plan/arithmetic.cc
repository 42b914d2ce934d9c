#include "engine/plan/arithmetic.h"

namespace gauntlet {
namespace {

std::string NameOf(DType dtype, bool allow_tf32 = false) {
  return std::string(allow_tf32 && dtype == DType::kF32 ? "tf32" : DTypeName(dtype));
}

}  // namespace

std::string ArithmeticOf(const Step& step) {
  return std::visit(Overloaded{
                        [](const GemmStep& s) {
                          return NameOf(s.scaling == Scaling::kMicro16 ? DType::kF4E2M1 : s.a.dtype,
                                        s.allow_tf32);
                        },
                        [](const PackedGemmStep& s) { return NameOf(s.x.dtype, s.allow_tf32); },
                        [](const ConvStep& s) { return NameOf(s.x.dtype, s.allow_tf32); },
                        [](const AttentionStep& s) { return NameOf(s.q.dtype); },
                        [](const CompressedGemmStep& s) { return NameOf(s.x.dtype); },
                        // No tensor core takes a matrix in CSR form.
                        [](const SparseStep& s) {
                          return NameOf(s.x.dtype == DType::kF64 ? DType::kF64 : DType::kF32);
                        },
                        [](const auto&) { return std::string(); },
                    },
                    step.work);
}

}  // namespace gauntlet
