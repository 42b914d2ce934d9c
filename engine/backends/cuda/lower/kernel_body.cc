#include "engine/backends/cuda/lower/kernel_body.h"

#include <algorithm>
#include <bit>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "engine/base/elements.h"
#include "engine/types/dtype.h"

namespace gauntlet::cuda {
namespace {

using absl::StrCat;

constexpr char kVariableMark = '$';
// A larger integer is likely to differ between steps that are otherwise alike, as a seed does.
constexpr int64_t kLargestLiteral = 1 << 20;

bool IsOnDevice(const Atom& atom) {
  std::vector<std::string> symbols = {atom.name};
  atom.left.CollectSymbols(symbols);
  atom.right.CollectSymbols(symbols);
  return std::ranges::any_of(
      symbols, [](const std::string& symbol) { return symbol.starts_with(kVariableMark); });
}

}  // namespace

KernelBody::KernelBody(bool wide_indices) : wide_indices_(wide_indices), scopes_(1) {
  Line(wide_indices ? "using Index = I64;" : "using Index = int;");
  Line(wide_indices ? "using Unsigned = U64;" : "using Unsigned = U32;");
}

std::string KernelBody::Let(std::string_view type, const std::string& expression) {
  const std::string key = StrCat(type, " ", expression);
  for (const auto& scope : scopes_) {
    if (const auto found = scope.find(key); found != scope.end()) return found->second;
  }
  return scopes_.back()[key] = Mutable(StrCat("const ", type), expression);
}

std::string KernelBody::Mutable(std::string_view type, std::string_view initial) {
  std::string name = StrCat("v", names_++);
  Line(StrCat(type, " ", name, " = ", initial, ";"));
  return name;
}

void KernelBody::Line(std::string_view statement) {
  absl::StrAppend(&text_, std::string(2 * scopes_.size(), ' '), statement, "\n");
}

void KernelBody::Open(std::string_view heading) {
  Line(StrCat(heading, " {"));
  scopes_.emplace_back();
}

void KernelBody::Close(std::string_view suffix) {
  scopes_.pop_back();
  Line(StrCat("}", suffix));
}

Dim KernelBody::Variable(const std::string& name) { return Dim::Symbol(kVariableMark + name); }

std::string KernelBody::Size(const Dim& size) {
  if (size.is_constant()) return StrCat(size.constant());
  return wide_indices_ ? signature_.Int64(size) : signature_.Int32(size);
}

std::string KernelBody::Factor(const Atom& atom) {
  if (atom.kind == Atom::Kind::kSymbol) return atom.name.substr(1);
  const std::string left = Index(atom.left);
  const std::string right = Index(atom.right);
  if (atom.kind == Atom::Kind::kFloorDiv && IsPlainlyNonNegative(atom.left) &&
      IsPlainlyNonNegative(atom.right)) {
    return Let("Index", StrCat("Unsigned(", left, ") / Unsigned(", right, ")"));
  }
  static constexpr std::string_view kFunctions[] = {"", "FloorDivide", "Min", "Max"};
  return Let("Index",
             StrCat(kFunctions[static_cast<int>(atom.kind)], "<Index>(", left, ", ", right, ")"));
}

std::string KernelBody::Index(const Dim& index) {
  std::vector<std::string> products;
  std::vector<Term> on_host;
  for (const Term& term : index.terms()) {
    Term size{term.coefficient, {}};
    std::vector<std::string> factors;
    for (const auto& atom : term.factors) {
      if (IsOnDevice(*atom)) {
        factors.push_back(Factor(*atom));
      } else {
        size.factors.push_back(atom);
      }
    }
    if (factors.empty()) {
      on_host.push_back(term);
      continue;
    }
    if (const Dim multiplier = Dim::FromTerms({size}, 0); multiplier != 1)
      factors.push_back(Size(multiplier));
    products.push_back(absl::StrJoin(factors, " * "));
  }
  if (!on_host.empty()) products.push_back(Size(Dim::FromTerms(std::move(on_host), 0)));
  if (products.empty()) return StrCat(index.constant());
  // The constant is added apart, so that lanes share the rest.
  const std::string sum = Let("Index", absl::StrJoin(products, " + "));
  return index.constant() == 0 ? sum : StrCat("(", sum, " + ", index.constant(), ")");
}

std::vector<Dim> KernelBody::Unflatten(const Dim& flat, std::span<const Dim> extents) {
  std::vector<Dim> coordinates(extents.size(), flat);
  for (size_t axis = extents.size() - 1; axis > 0; --axis) {
    const std::string rest = StrCat("Unsigned(", Index(coordinates[axis]), ")");
    const std::string extent =
        StrCat("Unsigned(", extents[axis] == 0 ? "1" : Index(extents[axis]), ")");
    coordinates[axis] = Variable(Let("Index", StrCat(rest, " % ", extent)));
    coordinates[axis - 1] = Variable(Let("Index", StrCat(rest, " / ", extent)));
  }
  return coordinates;
}

std::string KernelBody::Decode(DType dtype, const std::string& code) {
  std::string expression = code;
  if (!FormatOf(dtype).empty()) expression = StrCat(FormatOf(dtype), "::Decode(", code, ")");
  if (dtype == DType::kBool) expression = StrCat(code, " != 0");
  std::string value = Let(ComputeTypeOf(dtype), expression);
  if (!FormatOf(dtype).empty()) code_of_[value] = {dtype, code};
  return value;
}

std::string KernelBody::Encode(DType dtype, DType from, const std::string& value, bool saturate) {
  if (const auto known = code_of_.find(value);
      known != code_of_.end() && known->second.first == dtype)
    return known->second.second;
  std::string expression = value;
  if (!FormatOf(dtype).empty()) {
    // A float holds any integer of 16 bits, and spares the slow path through double.
    const std::string_view via =
        ComputeTypeOf(from) == "float" || ElementBits(from) <= 16 ? "float" : "double";
    expression = StrCat(FormatOf(dtype), "::Encode(", via, "(", value, "), ",
                        saturate ? "true" : "false", ")");
  } else if (dtype == DType::kBool) {
    expression = StrCat(value, " != 0");
  } else if (IsInteger(dtype)) {
    if (IsFloat(from)) {
      expression = ElementBits(dtype) <= 16
                       ? StrCat("int(", value, ")")
                       : StrCat("ToInteger<", ComputeTypeOf(dtype), ">(", value, ")");
    }
    if (ElementBits(dtype) < 8)
      expression = StrCat("Wrap(", expression, ", ", ElementBits(dtype), ", ",
                          IsSignedInteger(dtype) ? "true" : "false", ")");
  }
  return Let(StoredTypeOf(dtype), expression);
}

std::string KernelBody::Literal(const Tensor& scalar) {
  const std::string_view type = ComputeTypeOf(scalar.dtype());
  if (scalar.dtype() == DType::kF64) {
    return Let(type,
               StrCat("__longlong_as_double(0x",
                      absl::Hex(std::bit_cast<uint64_t>(ToVector<double>(scalar)[0])), "ULL)"));
  }
  if (IsFloat(scalar.dtype())) {
    return Let(type, StrCat("__uint_as_float(0x",
                            absl::Hex(std::bit_cast<uint32_t>(ToVector<float>(scalar)[0])), "U)"));
  }
  const int64_t value = ToVector<int64_t>(scalar)[0];
  return Let(type, value >= -kLargestLiteral && value <= kLargestLiteral ? StrCat(value)
                                                                         : signature_.Int64(value));
}

}  // namespace gauntlet::cuda
