#include "engine/backends/cuda/lower/epilogue.h"

#include <algorithm>
#include <climits>

#include "absl/strings/str_cat.h"
#include "engine/backends/cuda/lower/chunk_writer.h"

namespace gauntlet::cuda {
namespace {

using absl::StrCat;
using Kind = Instruction::Kind;

Kernel KernelThatStores(const View& result) {
  const size_t last = result.shape.size() - 1;
  const Dim rows = Product(std::span(result.shape).first(last));
  const Dim& pitch = result.strides[last - 1];
  const Dim end = result.offset + rows * pitch;
  const Instruction load{.kind = Kind::kLoad, .dtype = result.dtype, .buffer = result.buffer};
  return {.extents = {rows, result.shape[last]},
          .instructions = {load,
                           {.kind = Kind::kStore,
                            .dtype = result.dtype,
                            .operands = {0},
                            .buffer = result.buffer,
                            .index = result.offset + LoopVariable(0) * pitch + LoopVariable(1)}},
          .wide_indices = !end.is_constant() || end.constant() > INT_MAX};
}

}  // namespace

Epilogue::Epilogue(const Step& step)
    : result_(*ProductOf(step)),
      kernel_(step.epilogue ? *step.epilogue : KernelThatStores(result_)) {}

bool Epilogue::Takes(int64_t lanes) const {
  return IsMultipleOf(kernel_.extents.back(), lanes) && IsMultipleOf(result_.shape.back(), lanes);
}

bool Epilogue::IsResult(const Instruction& instruction) const {
  return instruction.kind == Kind::kLoad && instruction.buffer == result_.buffer;
}

bool Epilogue::LoadsEarly(const Instruction& instruction) const {
  return instruction.kind == Kind::kLoad && instruction.predicate == kAlways &&
         !IsResult(instruction);
}

std::vector<Register> Epilogue::LargeLoads(const Plan& plan) const {
  const int64_t points = Evaluate(Product(result_.shape), plan.hints);
  std::vector<Register> loads;
  for (Register i = 0; i < instructions(); ++i) {
    const Instruction& load = kernel_.instructions[i];
    if (LoadsEarly(load) &&
        Evaluate(Product(plan.buffers[load.buffer].shape), plan.hints) >= points)
      loads.push_back(i);
  }
  return loads;
}

void Epilogue::DeclarePrefetch(const Plan& plan, int lanes, KernelBody& body) const {
  body.Open("const auto prefetch = [=](Index row, Index chunk)");
  ChunkWriter writer(kernel_, body, PointOf(body, lanes), {});
  for (const Register load : LargeLoads(plan)) writer.Prefetch(load);
  body.Close(";");
}

std::vector<Dim> Epilogue::PointOf(KernelBody& body, int lanes) const {
  const Dim row = KernelBody::Variable("row");
  const Dim chunk = KernelBody::Variable("chunk");
  Shape chunks = kernel_.extents;
  std::vector<Dim> point;
  if (chunks.size() > 1 && chunks.back() == result_.shape.back()) {
    point = body.Unflatten(row, std::span(chunks).first(chunks.size() - 1));
    point.push_back(chunk);
  } else {
    chunks.back() = FloorDiv(chunks.back(), lanes);
    point = body.Unflatten(row * FloorDiv(result_.shape.back(), lanes) + chunk, chunks);
  }
  point.back() = point.back() * lanes;
  return point;
}

KernelBody Epilogue::StartBody(int lanes) const {
  KernelBody body(kernel_.wide_indices);
  body.Open("const auto epilogue = [=](Index row, Index chunk)");
  ChunkWriter writer(kernel_, body, PointOf(body, lanes), {.count = lanes});
  const auto count = static_cast<Register>(instructions());
  for (Register i = 0; i < count; ++i) {
    if (LoadsEarly(kernel_.instructions[i])) writer.StartLoad(i);
  }
  body.Open(
      StrCat("return [=](const Vector<", StoredTypeOf(result_.dtype), ", ", lanes, "> result)"));
  for (const bool stores : {false, true}) {
    for (Register i = 0; i < count; ++i) {
      const Instruction& instruction = kernel_.instructions[i];
      if ((instruction.kind == Kind::kStore) != stores) continue;
      if (!IsResult(instruction)) {
        writer.Write(i);
        continue;
      }
      std::vector<std::string> values(lanes);
      for (int lane = 0; lane < lanes; ++lane)
        values[lane] = body.Decode(result_.dtype, StrCat("result.lane[", lane, "]"));
      writer.Define(i, std::move(values));
    }
  }
  body.Close(";");
  body.Close(";");
  return body;
}

KernelLaunch Epilogue::Finish(KernelBody body, std::string_view name, std::string_view call,
                              const Dim& blocks, int threads, int64_t shared_bytes) {
  KernelLaunch launch = std::move(body.signature())
                            .Finish(name, StrCat(name, ".cuh"), StrCat(body.text(), call), blocks,
                                    threads, shared_bytes);
  launch.source.fuses_multiply_add = false;
  return launch;
}

}  // namespace gauntlet::cuda
