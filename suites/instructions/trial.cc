#include "suites/instructions/trial.h"

#include <algorithm>
#include <array>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "engine/ptx/interpreter.h"
#include "engine/types/status.h"

namespace gauntlet::instructions {
namespace {

constexpr std::string_view kStart = R"(
.visible .entry trial(.param .u64 inputs, .param .u64 results, .param .u64 own,
                      .param .align 64 .b8 map[128]) {
.reg .b32 %t, %tile, %r<8>;
.reg .b64 %in, %out, %own, %map, %d<4>;
.reg .pred %p, %q;
mov.u32 %t, %tid.x;
mov.u32 %r0, %ctaid.x;
mad.lo.u32 %r0, %r0, 128, %t;
ld.param.u64 %in, [inputs];
ld.param.u64 %out, [results];
ld.param.u64 %own, [own];
mad.wide.u32 %in, %r0, 8, %in;
mad.wide.u32 %out, %r0, 8, %out;
mad.wide.u32 %own, %r0, 16, %own;
mov.u64 %map, map;
cvta.param.u64 %map, %map;
)";

std::string KernelOf(const Trial& trial) {
  const Form& form = *trial.form;
  std::string start(kStart);
  std::string end;
  std::string plain_body = "$. ";
  int operand = 0;
  const auto declare = [&](const ValueType& type) {
    absl::StrAppend(&plain_body, operand == 0 ? "$" : ", $", operand);
    absl::StrAppend(&start, ".reg .",
                    type.is_predicate ? "pred" : absl::StrCat("b", type.register_bits()), " %v",
                    operand, ";\n");
    return absl::StrCat("%v", operand++);
  };
  for (int offset = 0; const ValueType& type : trial.result_types) {
    std::string name = declare(type);
    if (type.is_predicate)
      absl::StrAppend(&end, "selp.b32 %r0, 1, 0, ", std::exchange(name, "%r0"), ";\n");
    absl::StrAppendFormat(&end, "st.global.b%d [%%out+%d], %s;\n",
                          std::max(type.bits * type.count, 8), offset, name);
    offset += 8 * form.cases;
  }
  for (int offset = 0; const ValueType& type : trial.input_types) {
    const std::string name = declare(type);
    absl::StrAppendFormat(&start, "ld.global.b%d %s, [%%in+%d];\n",
                          std::max(type.register_bits(), 8), type.is_predicate ? "%r0" : name,
                          offset);
    if (type.is_predicate) absl::StrAppend(&start, "setp.ne.b32 ", name, ", %r0, 0;\n");
    offset += 8 * form.cases;
  }
  if (absl::StrContains(form.body, "%tile"))
    start += ".shared .align 1024 .b8 tile[40960];\nmov.u32 %tile, tile;\n";
  const std::string body = absl::StrReplaceAll(
      form.body.empty() ? plain_body + ";" : form.body,
      {{"$.", form.name.substr(0, form.name.find(' '))}, {"$", "%v"}, {";", ";\n"}});
  return absl::StrCat(start, body, end, "}\n");
}

absl::StatusOr<std::shared_ptr<const ptx::Kernel>> Decoded(const Trial& trial) {
  return ptx::Decode(trial.ptx, kKernelName, ArchitectureOf(trial.target));
}

}  // namespace

ptx::TiledTensor Trial::TensorAt(void* inputs_on_device) const {
  if (form->box.is_im2col) {
    return {.address = inputs_on_device,
            .element_bytes = 2,
            .rank = form->box.rank,
            .sizes = {75, 9, 5, 3, 4},
            .byte_strides = {160, 1440, 7200, 21600},
            .box = {64, 16},
            .swizzle_bytes = 128,
            .windows = {{{-2, 1, 3}, {-1, -1, 2}, {0, -1, 1}}}};
  }
  // A box has 2,048 bytes, in rows that are as long as the swizzle.
  const uint32_t row = (form->box.swizzle_bytes == 0 ? 16 : form->box.swizzle_bytes) / 2;
  const bool has_slabs = form->box.rank > 2;
  return {.address = inputs_on_device,
          .element_bytes = 2,
          .rank = form->box.rank,
          .sizes = {75, 29, 3, 2},
          .byte_strides = {160, 4800, 14400},
          .box = {row, 1024 / row / (has_slabs ? 2 : 1), 2, 1},
          .swizzle_bytes = form->box.swizzle_bytes};
}

absl::StatusOr<Trial> TrialOf(const Form& form) {
  Trial trial{.form = &form};
  std::vector<ValueType>* types = &trial.result_types;
  for (const std::string_view name : absl::StrSplit(form.operands, ' ')) {
    if (name == "=") {
      types = &trial.input_types;
    } else {
      types->emplace_back(name);
    }
  }
  trial.inputs = ValuesFor(trial.input_types, form.cases);
  const std::string kernel = KernelOf(trial);
  absl::Status status;
  for (const std::string_view target : {"75", "80", "89", "90", "90a"}) {
    trial.target = std::stoi(std::string(target));
    trial.ptx = absl::StrCat(".version 8.8\n.target sm_", target, "\n.address_size 64\n", kernel);
    status = Decoded(trial).status();
    if (status.ok()) return trial;
  }
  return status;
}

absl::StatusOr<Operands> Interpret(const Trial& trial) {
  ABSL_ASSIGN_OR_RETURN(const auto kernel, Decoded(trial));
  ptx::GlobalMemory memory;
  const int64_t input_bytes = 8 * std::ssize(trial.inputs);
  ABSL_ASSIGN_OR_RETURN(void* inputs, memory.Allocate(input_bytes));
  ABSL_ASSIGN_OR_RETURN(void* results, memory.Allocate(8 * trial.result_count()));
  ABSL_ASSIGN_OR_RETURN(void* own, memory.Allocate(int64_t{kOwnBytesOfThread} * trial.form->cases));
  std::ranges::copy(trial.inputs, static_cast<uint64_t*>(inputs));
  ABSL_RETURN_IF_ERROR(memory.MarkWritten(inputs, input_bytes));
  auto* const first = static_cast<uint64_t*>(results);
  std::fill_n(first, trial.result_count(), 0);
  std::array<char, ptx::kTensorMapBytes> map{};
  if (trial.form->box.rank > 0) {
    ABSL_RETURN_IF_ERROR(ptx::EncodeTensorMap(trial.TensorAt(inputs), map.data()));
  }
  const std::array<void*, 4> parameters = {static_cast<void*>(&inputs),
                                           static_cast<void*>(&results), static_cast<void*>(&own),
                                           map.data()};
  const ptx::Launch launch{.grid = {static_cast<uint32_t>(trial.form->cases / kThreads), 1, 1},
                           .block = {kThreads, 1, 1},
                           .parameters = parameters};
  ABSL_RETURN_IF_ERROR(ptx::Run(*kernel, launch, memory).status());
  return Operands(first, first + trial.result_count());
}

}  // namespace gauntlet::instructions
