// Writes a kernel's instructions for one chunk: the points that one thread handles together. Each
// of those points is a *lane*.

#ifndef ENGINE_BACKENDS_CUDA_LOWER_CHUNK_WRITER_H_
#define ENGINE_BACKENDS_CUDA_LOWER_CHUNK_WRITER_H_

#include <string>
#include <vector>

#include "engine/backends/cuda/lower/kernel_body.h"
#include "engine/backends/cuda/lower/segments.h"

namespace gauntlet::cuda {

// Each lane is written out with its own exact index. Lanes whose addresses then differ only by
// small constants share a vector load or store.
class ChunkWriter {
 public:
  struct Lanes {
    int count = 1;
    std::optional<int> axis;  // the loop along which they lie, if it is not the last
    // A chunk may have several such lines, which lie side by side along another loop.
    int lines = 1;
    int line_axis = 0;
  };

  // `at` is the first lane's point. Values that `row` has already written are reused.
  ChunkWriter(const Kernel& kernel, KernelBody& body, std::vector<Dim> at, Lanes lanes,
              const ChunkWriter* row = nullptr);

  // Writes instruction `i`, whose operands must be written already. Use Define for a kReduce.
  void Write(Register i);
  // Writes only a load's read of memory. A later Write decodes the value.
  void StartLoad(Register i) { Load(kernel_.instructions[i]); }
  // Asks the L2 cache for what a load's first lane will read.
  void Prefetch(Register i);
  // In a chunk of one lane. `memory` is the expression for where the segment is staged.
  void LoadSegment(const Segment& segment, std::string_view memory);
  // Stages one store. Call it for each member in order: the last call writes the segment out.
  void StoreInSegment(const Segment& segment, Register i, std::string_view memory);
  void Define(Register i, std::vector<std::string> by_lane) { values_[i] = std::move(by_lane); }
  bool Has(Register i) const { return !values_[i].empty() || (row_ != nullptr && row_->Has(i)); }
  const std::string& ValueOf(Register i, int lane) const;

 private:
  // A pointer parameter, and each lane's index from it.
  struct Access {
    std::string pointer;
    std::vector<Dim> indices;
    // A vector has `size` elements, which are those of lanes `lane_step` apart.
    int size = 1, lane_step = 1;
  };

  Dim IndexAt(const Dim& index, int lane) const;
  std::string PredicateOf(const Instruction& instruction, int lane) const;
  Access AccessOf(const Instruction& instruction);

  std::string Compute(const Instruction& instruction, int lane);
  std::string Map(const Instruction& instruction, const std::vector<std::string>& operands);
  bool IsOnlyCastToFp8(const Instruction& instruction) const;
  std::string SegmentAddress(const Segment& segment);
  std::string Bitcast(const Instruction& instruction, int lane);
  // Returns each lane's stored bits, not yet decoded.
  std::vector<std::string> Load(const Instruction& instruction);
  void Store(const Instruction& instruction);
  void StoreVector(const Instruction& instruction, const Access& access, int first_lane, int size);

  const Kernel& kernel_;
  KernelBody& body_;
  const std::vector<Dim> at_;
  const int lanes_;
  const Lanes layout_;
  const ChunkWriter* const row_;
  std::vector<std::vector<std::string>> values_;  // by register and lane
};

}  // namespace gauntlet::cuda

#endif  // ENGINE_BACKENDS_CUDA_LOWER_CHUNK_WRITER_H_
