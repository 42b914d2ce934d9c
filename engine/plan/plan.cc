#include "engine/plan/plan.h"

#include <algorithm>
#include <map>

#include "engine/types/status.h"

namespace gauntlet {
namespace {

using Views = std::vector<const View*>;

Views Present(std::initializer_list<const View*> required,
              std::initializer_list<const std::optional<View>*> optional = {}) {
  Views views = required;
  for (const std::optional<View>* view : optional) {
    if (view->has_value()) views.push_back(&**view);
  }
  return views;
}

Views ViewsOfWork(const Step& step) {
  return std::visit(
      Overloaded{
          [](const Kernel&) { return Views(); },
          [](const GemmStep& s) {
            return Present({&s.a, &s.b, &s.out}, {&s.bias, &s.a_scales, &s.b_scales});
          },
          [](const PackedGemmStep& s) {
            return Present({&s.x, &s.codes, &s.scales, &s.out}, {&s.zeros, &s.bias});
          },
          [](const AttentionStep& s) {
            return Present({&s.q, &s.k, &s.v, &s.out}, {&s.mask, &s.tiles, &s.spans});
          },
          [](const ConvStep& s) { return Present({&s.x, &s.w, &s.out}); },
          [](const SparseStep& s) {
            return Present({&s.x, &s.offsets, &s.columns, &s.values, &s.out});
          },
          [](const CompressedGemmStep& s) { return Present({&s.x, &s.w, &s.out}, {&s.bias}); },
          [](const ScatterStep& s) { return Present({&s.indices, &s.updates, &s.out}); },
          [](const auto& s) { return Present({&s.x, &s.out}); },
      },
      step.work);
}

// Those that are in memory.
Views ViewsOf(const Step& step) {
  Views views = ViewsOfWork(step);
  if (step.epilogue) std::erase(views, ProductOf(step));
  return views;
}

std::vector<const Instruction*> LoadsAndStoresOf(const Step& step) {
  std::vector<const Instruction*> accesses;
  const Kernel* kernel = KernelOf(step);
  if (kernel == nullptr) return accesses;
  for (const Instruction& instruction : kernel->instructions) {
    const bool loads = instruction.kind == Instruction::Kind::kLoad &&
                       !(step.epilogue && instruction.buffer == ProductOf(step)->buffer);
    if (loads || instruction.kind == Instruction::Kind::kStore) accesses.push_back(&instruction);
  }
  return accesses;
}

Dim MultiplyAdds(const Step& step) {
  return std::visit(
      Overloaded{
          [](const GemmStep& s) { return Product(s.out.shape) * s.a.shape.back(); },
          [](const PackedGemmStep& s) { return Product(s.out.shape) * s.x.shape.back(); },
          [](const AttentionStep& s) {
            return (Product(s.q.shape) + Product(s.out.shape)) * s.k.shape[2];
          },
          [](const ConvStep& s) {
            return Product((s.transposed ? s.x : s.out).shape) *
                   Product(std::span(s.w.shape).subspan(1));
          },
          [](const SparseStep& s) { return s.x.shape[0] * s.values.shape[0]; },
          [](const CompressedGemmStep& s) {
            return Product(s.out.shape) * FloorDiv(s.x.shape[1], 2);
          },
          [](const auto&) { return Dim(0); },
      },
      step.work);
}

}  // namespace

const View* ProductOf(const Step& step) {
  if (const auto* gemm = std::get_if<GemmStep>(&step.work)) return &gemm->out;
  const auto* conv = std::get_if<ConvStep>(&step.work);
  return conv == nullptr ? nullptr : &conv->out;
}

const Kernel* KernelOf(const Step& step) {
  return step.epilogue ? &*step.epilogue : std::get_if<Kernel>(&step.work);
}

std::vector<BufferId> BuffersOf(const Step& step) {
  std::vector<BufferId> buffers;
  for (const View* view : ViewsOf(step)) buffers.push_back(view->buffer);
  if (const auto* packed = std::get_if<PackedGemmStep>(&step.work))
    buffers.push_back(packed->scratch.buffer);
  for (const Instruction* access : LoadsAndStoresOf(step)) buffers.push_back(access->buffer);
  return buffers;
}

std::vector<BufferId> BuffersWrittenBy(const Step& step) {
  using Buffers = std::vector<BufferId>;
  Buffers stored;
  for (const Instruction* access : LoadsAndStoresOf(step)) {
    if (access->kind == Instruction::Kind::kStore) stored.push_back(access->buffer);
  }
  if (step.epilogue) return stored;
  return std::visit(
      Overloaded{
          [&](const Kernel&) { return stored; },
          [](const PackedGemmStep& s) { return Buffers{s.out.buffer, s.scratch.buffer}; },
          [](const auto& s) { return Buffers{s.out.buffer}; },
      },
      step.work);
}

int64_t BytesOf(const Buffer& buffer, const Bindings& bindings) {
  int64_t bytes = ElementBytes(buffer.dtype);
  for (const Dim& dim : buffer.shape) bytes *= Evaluate(dim, bindings);
  return bytes;
}

StepCost CostOf(const Plan& plan, const Step& step, const Bindings& bindings) {
  // A step may touch only a part of a buffer, or one part many times.
  std::map<BufferId, int64_t> touched;
  for (const View* view : ViewsOf(step)) {
    touched[view->buffer] += Evaluate(Product(view->shape), bindings) * ElementBytes(view->dtype);
  }
  if (const Kernel* kernel = KernelOf(step)) {
    const int64_t points = Evaluate(Product(kernel->extents), bindings);
    for (const Instruction* access : LoadsAndStoresOf(step))
      touched[access->buffer] += points * ElementBytes(access->dtype);
  }
  StepCost cost{.flops = 2 * static_cast<double>(Evaluate(MultiplyAdds(step), bindings))};
  for (const auto& [buffer, bytes] : touched) {
    cost.bytes += static_cast<double>(std::min(bytes, BytesOf(plan.buffers[buffer], bindings)));
  }
  return cost;
}

absl::Status IndexOutOfRange(const Step& step) {
  return BadInput(step.origin, ": an index is out of range");
}

}  // namespace gauntlet
