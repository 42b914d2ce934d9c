// To add an instruction:
//
// 1. Decode it in its family's file in this folder. Take only the modifiers that you implement: any
//    that is left makes the instruction unknown.
// 2. If sm_75 lacks it, add a row to kRequirements below.
// 3. Add its forms to suites/instructions, and list them as `unrecorded` until you have run this on
//    a Hopper GPU:
//
//      tools/bazel run //suites/instructions:record > suites/instructions/recorded.tsv

#include "engine/ptx/instructions/instruction_set.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "engine/ptx/instructions/families.h"

namespace gauntlet::ptx {
namespace {

constexpr std::string_view kArithmetic[] = {
    "add", "addc", "sub", "subc", "mul",   "mad", "madc", "fma", "div", "rem",  "neg",     "abs",
    "min", "max",  "rcp", "sqrt", "rsqrt", "ex2", "lg2",  "sin", "cos", "tanh", "copysign"};

// What came after sm_75, the oldest target. A row applies if the instruction has all its words.
struct Requirement {
  std::string_view words;
  int first = 0;
  bool is_for_one_architecture = false;  // only in code for such a target as sm_90a
  int last = 1000;
};

// clang-format off
constexpr Requirement kRequirements[] = {
    {"bf16", 80}, {"bf16x2", 80}, {"tf32", 80}, {"NaN", 80}, {"cvt f16x2", 80}, {"cvt relu", 80},
    {"cvt satfinite", 80}, {"min f16", 80}, {"max f16", 80}, {"min f16x2", 80}, {"max f16x2", 80},
    {"L2::256B", 80}, {"cp", 80}, {"mbarrier", 80}, {"m16n8k16", 80},

    {"e4m3", 89}, {"e4m3x2", 89}, {"e5m2", 89}, {"e5m2x2", 89},

    {"add bf16", 90}, {"sub bf16", 90}, {"mul bf16", 90}, {"setp bf16", 90},
    {"add bf16x2", 90}, {"sub bf16x2", 90}, {"mul bf16x2", 90},
    {"cvt bf16 f16", 90}, {"cvt bf16 f64", 90}, {"cvt bf16 s32", 90}, {"cvt bf16 u32", 90},
    {"cvt tf32 rn", 90}, {"cvt tf32 rz", 90},
    {"s16x2", 90}, {"u16x2", 90}, {"min relu", 90}, {"max relu", 90},
    {"cluster", 90}, {"shared::cluster", 90}, {"bulk", 90}, {"try_wait", 90}, {"expect_tx", 90},
    {"proxy async", 90}, {"mbarrier_init", 90}, {"griddepcontrol", 90},
    {"wgmma", 90, true, 90}, {"setmaxnreg", 90, true},

    {"f32x2", 100}, {"v8 global", 100}, {"v4 b64 global", 100}, {"v4 u64 global", 100},
    {"v4 s64 global", 100}, {"v4 f64 global", 100},
    {"add f32 f16", 100}, {"sub f32 f16", 100}, {"fma f32 f16", 100},
    {"add f32 bf16", 100}, {"sub f32 bf16", 100}, {"fma f32 bf16", 100},
    {"e2m1x2", 100, true},
};
// clang-format on

bool Has(const Operation& operation, std::string_view words) {
  for (const std::string_view word : absl::StrSplit(words, ' '))
    if (word != operation.opcode && std::ranges::count(operation.modifiers, word) == 0)
      return false;
  return true;
}

void CheckMeets(const Requirement& needed, const Module& module) {
  const int target = module.compute_capability;
  if (target >= needed.first && target <= needed.last &&
      (module.is_for_one_architecture || !needed.is_for_one_architecture))
    return;
  throw BadCode(absl::StrCat("needs sm_", needed.first, needed.is_for_one_architecture ? "a" : "",
                             ", and the code is for sm_", target,
                             module.is_for_one_architecture ? "a" : ""));
}

}  // namespace

void DecodeInstruction(Form& form) {
  if (std::ranges::count(kArithmetic, form.opcode()) > 0) {
    const Type type = form.TakeType();
    return type.is_float() ? DecodeFloatArithmetic(form, type)
                           : DecodeIntegerArithmetic(form, type);
  }
  for (const auto decode :
       {DecodeMove, DecodeLoadOrStore, DecodeComparison, DecodeConversion, DecodeBitwise,
        DecodeExchange, DecodeSynchronization, DecodeWarpMatrix, DecodeWarpgroupMatrix,
        DecodeAsynchronousCopy, DecodeAtomic, DecodeDotProduct})
    if (decode(form)) return;
  Form::Unknown();
}

void CheckTargetHas(const Operation& operation, const Module& module) {
  for (const Requirement& requirement : kRequirements)
    if (Has(operation, requirement.words)) CheckMeets(requirement, module);
  if ((operation.opcode == "min" || operation.opcode == "max") && operation.operands.size() == 4)
    CheckMeets({.first = 100}, module);
}

}  // namespace gauntlet::ptx
