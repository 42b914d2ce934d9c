#include "engine/backends/cuda/lower/attention_arguments.h"

#include "absl/strings/str_cat.h"
#include "engine/types/dtype.h"

namespace gauntlet::cuda {

using absl::StrCat;

std::string MaskType(const AttentionStep& step) {
  if (!step.mask) return "NoMask";
  const DType dtype = step.mask->dtype;
  if (dtype == DType::kBool) return "BoolMask";
  if (dtype == DType::kU32) return "GatedMask";
  return Is16BitFloat(dtype) ? StrCat("NarrowMask<", FormatOf(dtype), ">")
                             : StrCat("WideMask<", StoredTypeOf(dtype), ">");
}

std::string DeclareArguments(const AttentionStep& step, Signature& signature,
                             std::string_view mask_type) {
  std::string text = StrCat("  const AttentionArguments<", StoredTypeOf(step.q.dtype), ", ",
                            mask_type.empty() ? MaskType(step) : mask_type, "> a{");
  const auto add = [&](std::string_view argument) { absl::StrAppend(&text, argument, ", "); };
  for (const View* view : {&step.q, &step.k, &step.v, &step.out, step.mask ? &*step.mask : nullptr,
                           step.tiles ? &*step.tiles : nullptr}) {
    text += "{";
    if (view != nullptr) {
      add(signature.Pointer(*view));
      for (const Dim& stride : view->strides) add(signature.Int64(stride));
    }
    add("}");
  }
  add(step.spans ? signature.Pointer(*step.spans) : "nullptr");
  for (const Dim& size : {step.q.shape[1], FloorDiv(step.q.shape[1], step.k.shape[1]),
                          step.q.shape[2], step.k.shape[2]}) {
    add(signature.Int32(size));
  }
  add(step.band.has_lower() ? signature.Int32(step.band.lower) : step.band.lower.ToString());
  add(step.band.has_upper() ? signature.Int32(step.band.upper) : step.band.upper.ToString());
  add(signature.Float(static_cast<float>(step.scale)));
  add(step.cap > 0 ? signature.Float(static_cast<float>(step.cap)) : "0");
  add(step.zero_empty_rows ? "true" : "false");
  return StrCat(text, step.zero_nan_rows ? "true" : "false", "};\n");
}

}  // namespace gauntlet::cuda
