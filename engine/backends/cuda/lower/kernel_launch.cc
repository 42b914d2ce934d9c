#include "engine/backends/cuda/lower/kernel_launch.h"

#include <algorithm>
#include <bit>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "engine/types/dtype.h"

namespace gauntlet::cuda {

using Kind = KernelArgument::Kind;

std::string VariantOf(const KernelSource& source) {
  if (source.name.starts_with("fused")) return "";
  // The body's last statement is the call.
  const size_t line = source.text.rfind("\n  ");
  if (line == std::string::npos) return "";
  return source.text.substr(line + 3, source.text.find('(', line) - (line + 3));
}

std::string Signature::Add(std::string_view type, KernelArgument argument) {
  // Constants that happen to be equal stay apart, or the source would depend on them.
  const bool is_shared = argument.kind == Kind::kPointer || argument.kind >= Kind::kErrorFlag ||
                         (sizes_ == Sizes::kShared && !argument.value.is_constant());
  const auto found = is_shared ? std::ranges::find(arguments_, argument) : arguments_.end();
  std::string name = absl::StrCat("p", found - arguments_.begin());
  if (found == arguments_.end()) {
    arguments_.push_back(std::move(argument));
    parameters_.push_back(absl::StrCat(type, " ", name));
  }
  return name;
}

std::string Signature::Pointer(BufferId buffer, std::string_view element_type,
                               const Dim& byte_offset) {
  return Add(absl::StrCat(element_type, "*"), {Kind::kPointer, buffer, byte_offset});
}

std::string Signature::Pointer(const View& view) {
  return Pointer(view.buffer, StoredTypeOf(view.dtype), view.offset * ElementBytes(view.dtype));
}

std::string Signature::Int32(const Dim& value) {
  return Add("int", {.kind = Kind::kInt32, .value = value});
}
std::string Signature::Int64(const Dim& value) {
  return Add("I64", {.kind = Kind::kInt64, .value = value});
}
std::string Signature::Float(float value) {
  return Add("float", {.kind = Kind::kFloat, .value = std::bit_cast<uint32_t>(value)});
}

std::string Signature::ErrorFlag() {
  const std::string address = Add("int*", {.kind = Kind::kErrorFlag});
  return absl::StrCat("{", address, ", ", Add("int", {.kind = Kind::kStepNumber}), "}");
}

std::string Signature::TensorMap(const View& view, int64_t panel_rows,
                                 std::vector<WindowStarts> windows) {
  return Add("const __grid_constant__ TensorMap",
             {Kind::kTensorMap, view.buffer, view.offset * ElementBytes(view.dtype), view.shape,
              view.strides, panel_rows, std::move(windows)});
}

std::string Signature::Workspace(std::string_view element_type, Dim bytes) {
  workspace_bytes_ = std::move(bytes);
  return Add(absl::StrCat(element_type, "*"), {.kind = Kind::kWorkspace});
}

KernelLaunch Signature::Finish(std::string_view name, std::string_view header,
                               std::string_view body, const Dim& blocks, int threads,
                               int64_t shared_bytes) && {
  const bool uses_warpgroups =
      std::ranges::count(arguments_, Kind::kTensorMap, &KernelArgument::kind) > 0;
  const int resident = uses_warpgroups ? 1 : resident_blocks_;
  // The bound makes the compiler keep to the registers that a block of this size can have.
  std::string text = absl::StrCat("#include \"engine/backends/cuda/kernels/", header,
                                  "\"\n\nextern \"C\" __global__ void __launch_bounds__(", threads,
                                  resident > 0 ? absl::StrCat(", ", resident) : "", ") ", name, "(",
                                  absl::StrJoin(parameters_, ", "), ") {\n", body, "}\n");
  return {{.name = std::string(name), .text = std::move(text), .uses_warpgroups = uses_warpgroups},
          std::move(arguments_),
          blocks,
          threads,
          shared_bytes,
          workspace_bytes_};
}

std::string CallOf(std::string_view function, std::initializer_list<std::string> arguments) {
  return absl::StrCat("  ", function, "(", absl::StrJoin(arguments, ", "), ");\n");
}

std::string_view StoredTypeOf(DType dtype) {
  if (dtype == DType::kF32 || dtype == DType::kF64) return ComputeTypeOf(dtype);
  const bool is_signed = IsSignedInteger(dtype);
  switch (ElementBytes(dtype)) {
    case 1:
      return is_signed ? "signed char" : "U8";
    case 2:
      return is_signed ? "short" : "U16";
    case 4:
      return is_signed ? "int" : "U32";
    default:
      return is_signed ? "I64" : "U64";
  }
}

std::string_view ComputeTypeOf(DType dtype) {
  if (IsFloat(dtype)) return dtype == DType::kF64 ? "double" : "float";
  return dtype == DType::kU64 ? "U64" : "I64";
}

std::string_view FormatOf(DType dtype) {
  // clang-format off
  switch (dtype) {
    case DType::kF16: return "F16";
    case DType::kBF16: return "BF16";
    case DType::kF8E4M3: return "F8E4M3";
    case DType::kF8E4M3Fnuz: return "F8E4M3Fnuz";
    case DType::kF8E5M2: return "F8E5M2";
    case DType::kF8E5M2Fnuz: return "F8E5M2Fnuz";
    case DType::kF8E8M0: return "F8E8M0";
    case DType::kF4E2M1: return "F4E2M1";
    default: return "";
  }
  // clang-format on
}

std::string_view FloatFormatOf(DType dtype) {
  return dtype == DType::kF32 ? "F32" : FormatOf(dtype);
}

std::string ScalarExpression(ScalarFn fn, const std::vector<std::string>& operands) {
  const std::string pattern = absl::StrCat(" ", FactsOf(fn).expression, " ");
  std::string text;
  for (size_t i = 1; i + 1 < pattern.size(); ++i) {
    const bool is_operand = pattern[i] >= 'a' && pattern[i] <= 'c' &&
                            !absl::ascii_isalnum(pattern[i - 1]) &&
                            !absl::ascii_isalnum(pattern[i + 1]);
    text += is_operand ? operands[pattern[i] - 'a'] : pattern.substr(i, 1);
  }
  return text;
}

std::string ExpressionFor(DType dtype, ScalarFn fn, const std::vector<std::string>& operands) {
  if (Is16BitFloat(dtype)) {
    if (fn == ScalarFn::kExp) return absl::StrCat("ExpOf16Bits(", operands[0], ")");
    if (fn == ScalarFn::kSigmoid) return absl::StrCat("SigmoidOf16Bits(", operands[0], ")");
    if (fn == ScalarFn::kGelu) return absl::StrCat("GeluOf16Bits(", operands[0], ")");
    if (fn == ScalarFn::kGeluTanh) return absl::StrCat("GeluTanhOf16Bits(", operands[0], ")");
  }
  return ScalarExpression(fn, operands);
}

std::string CombinerLambda(ScalarFn combiner, DType dtype) {
  const std::string_view type = ComputeTypeOf(dtype);
  return absl::StrCat("[](", type, " a, ", type, " b) { return ", FactsOf(combiner).expression,
                      "; }");
}

}  // namespace gauntlet::cuda
