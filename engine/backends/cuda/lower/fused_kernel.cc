// Prints a fused kernel as CUDA source.
//
// The kernel says what to compute at each *point* of its loops. The schedule says how to deal the
// points to threads. A thread takes a *chunk* of neighbouring points at a time, called its *lanes*,
// so that it can load and store whole vectors.
//
// For y = x / sum(x) over rows of 128 floats, with 4 lanes and 32 threads to a row:
//
//   kernel, at (row, i)           each thread
//   r0 = load x[128*row + i]      phase 0: load one vector of x
//   r1 = reduce add r0                     add its 4 lanes, then add across the 32 threads
//   r2 = r0 / r1                  phase 1: divide the 4 lanes, which are still in registers
//   store y[128*row + i] = r2              store one vector of y
//
// testdata/normalize_rows.golden is the source that this gives.
//
// 1. Compute the thread's row and chunks from its index.
// 2. Give each instruction a *phase*: the number of reductions that must finish, one after another,
//    before it can run.
// 3. Write what is the same for a whole row once. For the rest, write one pass over the row for
//    each phase, with each instruction repeated for each lane (ChunkWriter).
// 4. End each pass by combining the threads' partial results.
//
// If a row is short enough, its chunks are *resident*: they stay in registers from one phase to the
// next, as here. Otherwise each pass is a loop that loads them again. A kernel with no reduction is
// just one chunk for each thread (WritePoints).

#include "engine/backends/cuda/lower/fused_kernel.h"

#include <algorithm>
#include <deque>

#include "absl/strings/str_cat.h"
#include "engine/backends/cuda/lower/chunk_writer.h"
#include "engine/backends/cuda/lower/segments.h"

namespace gauntlet::cuda {
namespace {

using absl::StrCat;
using Kind = Instruction::Kind;

class FusedKernelWriter {
 public:
  FusedKernelWriter(const Kernel& kernel, const Schedule& schedule)
      : kernel_(kernel),
        count_(static_cast<Register>(kernel.instructions.size())),
        schedule_(schedule),
        body_(kernel.wide_indices),
        chunk_extents_(kernel.extents),
        lanes_{schedule.lanes,
               (schedule.reduces_columns ? kernel.row_axes()
                                         : static_cast<int>(kernel.extents.size())) -
                   1,
               schedule.lines, schedule.line_axis},
        row_lanes_(schedule.reduces_columns ? lanes_ : ChunkWriter::Lanes()) {
    chunk_extents_[*lanes_.axis] = FloorDiv(chunk_extents_[*lanes_.axis], lanes_.count);
    chunk_extents_[lanes_.line_axis] = FloorDiv(chunk_extents_[lanes_.line_axis], lanes_.lines);
  }

  KernelLaunch Write() && {
    body_.Line("AwaitPreviousKernel();");
    if (kernel_.reduced_axes > 0) return Finish("fused_reduction", WriteRows(), 0);
    if (!kernel_.is_unrolled) return Finish("fused_elementwise", WritePoints(), 0);
    const SegmentLayout segments = FindSegments(kernel_, schedule_.longest_store_bytes);
    return Finish("fused_unrolled", WriteUnrolled(segments),
                  segments.warp_bytes * schedule_.block_threads / 32);
  }

 private:
  KernelLaunch Finish(std::string_view name, const Dim& blocks, int64_t shared_bytes) {
    KernelLaunch launch =
        std::move(body_.signature())
            .Finish(name, "fused.cuh", body_.text(), blocks, schedule_.block_threads, shared_bytes);
    launch.source.fuses_multiply_add = false;
    return launch;
  }

  Kind KindOf(Register i) const { return kernel_.instructions[i].kind; }

  // `outer` followed by the coordinates of a chunk within the remaining loops.
  std::vector<Dim> PointOf(std::vector<Dim> outer, const Dim& chunk) {
    const std::vector<Dim> inner =
        body_.Unflatten(chunk, std::span(chunk_extents_).subspan(outer.size()));
    outer.insert(outer.end(), inner.begin(), inner.end());
    if (!schedule_.reduces_columns) outer.back() = outer.back() * lanes_.count;
    return outer;
  }

  // A thread per chunk. Stores come last, so that no load has to wait for one.
  Dim WritePoints() {
    // With 4 line threads, chunks [8, 6] that are transposed go to threads as [2, 6, 4].
    const int axis = lanes_.line_axis;
    const int line_threads = schedule_.line_threads;
    Shape extents = chunk_extents_;
    extents[axis] = CeilDiv(extents[axis], line_threads);
    if (line_threads > 1) extents.emplace_back(line_threads);
    const Dim chunks = Product(extents);
    const std::string chunk = body_.Let(
        "Index", StrCat("Index(blockIdx.x) * ", schedule_.block_threads, " + threadIdx.x"));
    body_.Line(StrCat("if (", chunk, " >= ", body_.Index(chunks), ") return;"));
    std::vector<Dim> at = body_.Unflatten(KernelBody::Variable(chunk), extents);
    if (line_threads > 1) {
      at[axis] = at[axis] * line_threads + at.back();
      at.pop_back();
      const std::string line = body_.Index(at[axis]);
      body_.Line(StrCat("if (", line, " >= ", body_.Index(chunk_extents_[axis]), ") return;"));
    }
    at[axis] = at[axis] * lanes_.lines;
    at.back() = at.back() * lanes_.count;
    ChunkWriter writer(kernel_, body_, std::move(at), lanes_);
    for (bool stores : {false, true}) {
      for (Register i = 0; i < count_; ++i) {
        if ((KindOf(i) == Kind::kStore) == stores) writer.Write(i);
      }
    }
    return CeilDiv(chunks, schedule_.block_threads);
  }

  // A thread per point. Spare threads repeat the last point, since a warp moves its segments
  // together.
  Dim WriteUnrolled(const SegmentLayout& layout) {
    const Dim points = Product(kernel_.extents);
    const std::string point =
        body_.Let("Index", StrCat("Min<Index>(Index(blockIdx.x) * ", schedule_.block_threads,
                                  " + threadIdx.x, ", body_.Index(points - 1), ")"));
    ChunkWriter writer(kernel_, body_, PointOf({}, KernelBody::Variable(point)), {});
    const std::string memory =
        body_.Mutable("U8* const", StrCat("MemoryOfWarp(", layout.warp_bytes, ")"));
    for (Register i : layout.order) {
      if (layout.segment_of[i] < 0) {
        writer.Write(i);
      } else if (KindOf(i) == Kind::kStore) {
        writer.StoreInSegment(layout.segments[layout.segment_of[i]], i,
                              StrCat(memory, " + ", layout.store_offset));
      } else if (!writer.Has(i)) {
        writer.LoadSegment(layout.segments[layout.segment_of[i]], memory);
      }
    }
    return CeilDiv(points, schedule_.block_threads);
  }

  // A group of threads per row. Spare threads repeat the last row or chunk, so none has to branch.
  Dim WriteRows() {
    const auto row_extents = std::span(chunk_extents_).first(kernel_.row_axes());
    const int rows_per_block = RowsPerBlock();
    std::string row_in_block = StrCat("threadIdx.x / ", schedule_.row_threads);
    std::string thread_in_row = StrCat("threadIdx.x % ", schedule_.row_threads);
    if (schedule_.reduces_columns && schedule_.row_threads > 1) {
      row_in_block = StrCat("threadIdx.x % ", rows_per_block);
      thread_in_row = StrCat("threadIdx.x / ", rows_per_block);
    }
    const std::string last_row = body_.Index(Product(row_extents) - 1);
    const std::string row =
        body_.Let("Index", StrCat("Min<Index>(Index(blockIdx.x) * ", rows_per_block, " + ",
                                  row_in_block, ", ", last_row, ")"));
    thread_ = body_.Let("Index", thread_in_row);
    row_at_ = body_.Unflatten(KernelBody::Variable(row), row_extents);
    row_at_.back() = row_at_.back() * row_lanes_.count;
    std::vector<Dim> first_point = row_at_;
    first_point.resize(kernel_.extents.size());
    ChunkWriter of_row(kernel_, body_, first_point, row_lanes_);
    AddResidentChunks(of_row);

    // Each reduction that an instruction waits for puts it a phase later.
    varies_ = VariesFrom(kernel_, kernel_.row_axes());
    std::vector<int> phases(count_);
    for (Register i = 0; i < count_; ++i) {
      for (Register read : DependenciesOf(kernel_.instructions[i])) {
        phases[i] = std::max(phases[i], phases[read] + (KindOf(read) == Kind::kReduce ? 1 : 0));
      }
    }
    for (int phase = 0; phase <= std::ranges::max(phases); ++phase) {
      std::vector<Register> goals;
      for (Register i = 0; i < count_; ++i) {
        if (phases[i] != phase) continue;
        // A short row has registers to spare for loading everything at once.
        const bool loads_early = KindOf(i) == Kind::kLoad && schedule_.resident_chunks == 1;
        if (KindOf(i) == Kind::kReduce ||
            (varies_[i] && (KindOf(i) == Kind::kStore || loads_early))) {
          goals.push_back(i);
        } else if (!varies_[i] && KindOf(i) != Kind::kStore) {
          of_row.Write(i);
        }
      }
      if (!goals.empty()) WritePhase(goals, of_row);
    }
    body_.Line(StrCat("if (", thread_, " != 0) return;"));
    for (Register i = 0; i < count_; ++i) {
      if (!varies_[i] && KindOf(i) == Kind::kStore) of_row.Write(i);
    }
    return CeilDiv(Product(row_extents), rows_per_block);
  }

  int RowsPerBlock() const { return schedule_.block_threads / schedule_.row_threads; }
  Dim ChunksPerRow() const { return Product(std::span(chunk_extents_).last(kernel_.reduced_axes)); }

  void AddResidentChunks(const ChunkWriter& of_row) {
    for (int64_t first = 0; std::ssize(resident_) < schedule_.resident_chunks;
         first += schedule_.row_threads) {
      Dim chunk = schedule_.row_threads == 1 ? first : KernelBody::Variable(thread_) + first;
      const int64_t left = ChunksPerRow().constant() - first;
      if (left < schedule_.row_threads) {
        last_chunk_counts_ = StrCat(thread_, " < ", left);
        chunk = KernelBody::Variable(
                    body_.Let("Index", StrCat("Min<Index>(", thread_, ", ", left - 1, ")"))) +
                first;
      }
      resident_.emplace_back(kernel_, body_, PointOf(row_at_, chunk), lanes_, &of_row);
    }
  }

  // One pass over the row, which ends in these reductions and stores.
  void WritePhase(const std::vector<Register>& goals, ChunkWriter& of_row) {
    std::vector<bool> needed(count_);
    std::map<Register, std::vector<std::string>> totals;
    for (Register goal : goals) {
      needed[goal] = true;
      const Instruction& instruction = kernel_.instructions[goal];
      if (instruction.kind != Kind::kReduce) continue;
      const std::string identity =
          body_.Literal(CombinerIdentity(instruction.fn, instruction.dtype));
      for (int lane = 0; lane < row_lanes_.count; ++lane)
        totals[goal].push_back(body_.Mutable(ComputeTypeOf(instruction.dtype), identity));
    }
    for (Register i = count_ - 1; i >= 0; --i) {
      if (!needed[i]) continue;
      for (Register read : DependenciesOf(kernel_.instructions[i]))
        needed[read] = needed[read] || varies_[read];
    }

    std::deque<ChunkWriter> looped;
    if (resident_.empty()) {
      const std::string chunks = body_.Index(ChunksPerRow());
      if (schedule_.reduces_columns && count_ <= 32) body_.Line("#pragma unroll 4");
      body_.Open(StrCat("for (Index chunk = ", thread_, "; chunk < ", chunks,
                        "; chunk += ", schedule_.row_threads, ")"));
      looped.emplace_back(kernel_, body_, PointOf(row_at_, KernelBody::Variable("chunk")), lanes_,
                          &of_row);
    }
    std::deque<ChunkWriter>& chunks = resident_.empty() ? looped : resident_;
    for (bool stores : {false, true}) {
      for (Register i = 0; i < count_; ++i) {
        if (!needed[i] || (KindOf(i) == Kind::kStore) != stores) continue;
        for (ChunkWriter& chunk : chunks) {
          if (KindOf(i) == Kind::kReduce) {
            Accumulate(kernel_.instructions[i], totals[i], chunk,
                       &chunk == &chunks.back() ? last_chunk_counts_ : "");
          } else if (!chunk.Has(i)) {
            chunk.Write(i);
          }
        }
      }
    }
    if (resident_.empty()) body_.Close();

    for (auto& [i, by_lane] : totals) {
      for (std::string& total : by_lane) total = CombineThreads(kernel_.instructions[i], total);
      of_row.Define(i, std::move(by_lane));
    }
  }

  std::string CombineThreads(const Instruction& reduce, const std::string& total) {
    const std::string function =
        schedule_.reduces_columns && schedule_.row_threads > 1
            ? StrCat("ReduceDown<", RowsPerBlock(), ", ", schedule_.block_threads, ">")
            : StrCat("ReduceAcross<", schedule_.row_threads, ">");
    std::string value =
        body_.Let(ComputeTypeOf(reduce.dtype),
                  StrCat(function, "(", total, ", ", CombinerLambda(reduce.fn, reduce.dtype), ")"));
    if (ComputeTypeOf(reduce.dtype) != "I64") return value;
    return body_.Decode(reduce.dtype,
                        body_.Encode(reduce.dtype, reduce.dtype, value, /*saturate=*/false));
  }

  // There is a total for each lane, or one for them all.
  void Accumulate(const Instruction& reduce, const std::vector<std::string>& totals,
                  const ChunkWriter& chunk, std::string_view condition) {
    const int lanes_of_total = lanes_.count / row_lanes_.count;
    for (int first = 0; const std::string& total : totals) {
      std::string value = chunk.ValueOf(reduce.operands[0], first++);
      for (int lane = 1; lane < lanes_of_total; ++lane) {
        value = body_.Let(
            ComputeTypeOf(reduce.dtype),
            ScalarExpression(reduce.fn, {value, chunk.ValueOf(reduce.operands[0], lane)}));
      }
      body_.Line(StrCat(condition.empty() ? "" : StrCat("if (", condition, ") "), total, " = ",
                        ScalarExpression(reduce.fn, {total, value}), ";"));
    }
  }

  const Kernel& kernel_;
  const Register count_;
  const Schedule schedule_;
  KernelBody body_;
  Shape chunk_extents_;
  const ChunkWriter::Lanes lanes_, row_lanes_;

  std::string thread_;  // within its row
  std::vector<Dim> row_at_;
  std::vector<bool> varies_;
  std::deque<ChunkWriter> resident_;
  std::string last_chunk_counts_;  // empty if it always does
};

}  // namespace

KernelLaunch LowerFusedKernel(const Kernel& kernel, const Schedule& schedule) {
  return FusedKernelWriter(kernel, schedule).Write();
}

}  // namespace gauntlet::cuda
