// A 16-bit matmul or convolution on Hopper, with an epilogue in the place of its stores.
//
// A convolution is the matmul in which a row is a window, and the depth is taps times channels.
// The copy engine gathers those rows, and fills the padding with zeros.
//
// A block stays on its multiprocessor. One warp keeps a ring of stages filled, each with 64 of the
// depth of both operands. Two warpgroups take the block's tiles alternately, so that one multiplies
// while the other runs its epilogue:
//
//   warpgroup 0:  multiply 0 | epilogue 0 | multiply 2 | epilogue 2
//   warpgroup 1:             | multiply 1 | epilogue 1 | multiply 3
//
// Gathering takes longer than multiplying by few columns, so taps along a line may share one copy.
// Rows then count every pixel of the padded lines, and each tap reads the copy some rows further
// on. With 3 taps over a line of 4 pixels (a to d), two of six rows make no result:
//
//   row     0 1 2 3 4 5
//   tap 0   . a b c d .
//   tap 1   a b c d . .
//   tap 2   b c d . . e

#pragma once

#include "engine/backends/cuda/kernels/epilogue.cuh"
#include "engine/backends/cuda/kernels/shortcuts.cuh"
#include "engine/backends/cuda/kernels/warpgroup.cuh"
#include "engine/backends/cuda/kernels/windows.cuh"

// The rows of a matmul's first operand.
struct MatrixRows {
  static constexpr int kTaps = 1;

  int CornerOf(int row) const { return row; }
  static void StartCopy(U32 panel, const TensorMap& map, int row, int, int column,
                        Barrier arrived) {
    StartPanelCopy(panel, map, 0, 0, row, column, arrived);
  }
};

template <int kAxes, typename Geometry>
struct WindowRows : Geometry {
  static void StartCopy(U32 panel, const TensorMap& map, const Pixel& corner, int tap, int channel,
                        Barrier arrived) {
    const Pixel offset = Geometry::OffsetOf(tap);
    StartWindowsCopy<kAxes>(panel, map, {channel, corner.x, corner.y, corner.z}, corner.image,
                            {offset.x, offset.y, offset.z}, arrived);
  }
};

// A matmul has one group, whose channels are its depth.
struct ProductSizes {
  int rows, groups, channels_of_group, columns_of_group;
  int steps;  // of one tile
  int line;   // the results in a line, if taps share a copy
};

// Taps that share a copy, and the rows between them.
template <int kTapCount, int kDilationSize>
using SharedTaps = FilterAxis<kTapCount, 1, kDilationSize>;

// Only the first 16 * kSlices of each stage's depth are multiplied. A warp has kBatch chunks of its
// epilogue under way at a time. If kKeptSteps is not 0, all of a block's tiles are in one column,
// and their weights, of that many steps, are loaded once.
template <typename Format, int kRows, int kColumns, int kSlices, int kStages, int kBatch,
          int kKeptSteps, typename Shared, bool kHasBias>
class WarpgroupProduct {
 public:
  explicit WarpgroupProduct(ProductSizes sizes)
      : sizes_(sizes),
        row_tiles_((sizes.rows + kRows - 1) / kRows),
        tiles_of_group_((sizes.columns_of_group + kColumns - 1) / kColumns),
        tiles_(row_tiles_ * tiles_of_group_ * sizes.groups) {
    extern __shared__ __align__(16) U8 shared[];
    stages_ = (SharedAddress(shared) + kSwizzleBytes - 1) / kSwizzleBytes * kSwizzleBytes;
    weights_ = stages_ + kStages * kStageBytes;
    U8* const after = shared + (weights_ - SharedAddress(shared)) + kKeptSteps * kWeightBytes;
    results_ = reinterpret_cast<U16*>(after) + threadIdx.x / 32 * kWarpRows * kPitch;
    ring_.barriers = SharedAddress(after) + 2 * kRows * kPitch * sizeof(U16);
  }

  // The bias and `activation` come before the sums are rounded.
  template <typename Rows, typename Activation, typename Prefetch, typename Epilogue>
  void Run(const TensorMap& x, const Rows& rows, const TensorMap& w, const U16* bias,
           Activation activation, Prefetch prefetch, Epilogue epilogue) {
    if (threadIdx.x == 0) {
      ring_.Init(/*reading_warps=*/4);
      WeightsArrived().Init(1);
    }
    PublishBarriers();
    AwaitPreviousKernel();
    // The shuffle tells the compiler that a warp agrees on it.
    const int group = __shfl_sync(kWholeWarp, threadIdx.x / 128, 0);
    if (group == 2) {
      if (threadIdx.x % 32 == 0) Load(x, rows, w);
      return;
    }
    const int steps = sizes_.steps;
    if (kKeepsWeights) WeightsArrived().Await(0);
    ring_.Advance(group * steps);
#pragma unroll 1
    for (U32 number = blockIdx.x + group * gridDim.x; number < tiles_; number += 2 * gridDim.x) {
      const Tile tile = TileOf(number);
      StartPrefetch(tile, prefetch);
      Sums sums = {};
      Biases biases;
      if constexpr (kHasBias) LoadBias(biases, bias, tile);
      // A barrier tells only two rounds apart, so the stages of the tile before must have come.
      if (number >= gridDim.x) AwaitTurn(group);
      Multiply(sums, steps, [&] {
        if (number + gridDim.x < tiles_) PassTurnTo(1 - group);
      });
      ring_.Advance(steps);
      Round(sums, biases, activation);
      Finish(tile, epilogue);
    }
  }

 private:
  static constexpr int kParts = kRows / 64;  // each is one instruction's rows
  static constexpr int kWarpRows = 16 * kParts;
  static constexpr int kPitch = kColumns + 8;  // spreads eight rows over all banks
  static constexpr bool kKeepsWeights = kKeptSteps > 0;
  static constexpr int kReach = (Shared::kTaps - 1) * Shared::kDilation;
  static constexpr int kRowsBytes = (kRows + kReach + 7) / 8 * kSwizzleBytes;
  static constexpr int kTapBytes = kColumns * kPanelRowBytes;
  static constexpr int kWeightBytes = Shared::kTaps * kTapBytes;  // of one step
  static constexpr int kStageBytes = kRowsBytes + (kKeepsWeights ? 0 : kWeightBytes);
  using Sums = float[kParts][kColumns / 2];
  using Biases = U32[kColumns / 8];  // of a thread's pairs of columns

  // A copy is slow beyond the end of the weights. So the last tile of a row is moved back to end
  // with them, and stores only from `new_column` on.
  struct Tile {
    U32 row, column, new_column, end_column, channel;
  };

  Barrier WeightsArrived() const { return {ring_.barriers + Ring<kStages>::kBarrierBytes}; }

  // Tiles go down a band of kBand before they go across, so that those under way together read few
  // rows and few weights.
  Tile TileOf(U32 number) const {
    constexpr U32 kBand = kKeepsWeights ? 1 : 8;
    const U32 across = tiles_of_group_ * sizes_.groups;
    const U32 top = number / (kBand * across) * kBand;
    const U32 height = kKeepsWeights ? 1 : min(kBand, row_tiles_ - top);
    const U32 within = number - top * across;
    const U32 group = within / height / tiles_of_group_;
    const U32 first = group * sizes_.columns_of_group;
    const U32 end = first + sizes_.columns_of_group;
    const U32 column = first + within / height % tiles_of_group_ * kColumns;
    return {(top + within % height) * kRows, min(column, max(end, kColumns) - kColumns), column,
            end, group * sizes_.channels_of_group};
  }

  // Visits (tap, first channel, first of the weights' depth) of each step. Where a tap's channels
  // end within a step, the next tap's weights meet zeros.
  template <int kTaps, typename Visit>
  void ForEachStep(Visit visit) const {
#pragma unroll 1
    for (int tap = 0; tap < kTaps; ++tap) {
#pragma unroll 1
      for (int channel = 0; channel < sizes_.channels_of_group; channel += kPanelColumns)
        visit(tap, channel, tap * Shared::kTaps * sizes_.channels_of_group + channel);
    }
  }

  void StartWeightsCopy(U32 panels, const TensorMap& w, int column, int depth,
                        Barrier arrived) const {
#pragma unroll
    for (int tap = 0; tap < Shared::kTaps; ++tap)
      StartPanelCopy(panels + tap * kTapBytes, w, 0, 0, column,
                     depth + tap * sizes_.channels_of_group, arrived);
  }

  template <typename Rows>
  void Load(const TensorMap& x, const Rows& rows, const TensorMap& w) {
    if constexpr (kKeepsWeights) {
      const int column = TileOf(blockIdx.x).column;
      U32 panel = weights_;
      WeightsArrived().ArriveExpecting(kKeptSteps * kWeightBytes);
      ForEachStep<Rows::kTaps>([&](int, int, int depth) {
        StartWeightsCopy(panel, w, column, depth, WeightsArrived());
        panel += kWeightBytes;
      });
    }
#pragma unroll 1
    for (U32 number = blockIdx.x; number < tiles_; number += gridDim.x) {
      const Tile tile = TileOf(number);
      const auto corner = rows.CornerOf(tile.row);
      ForEachStep<Rows::kTaps>([&](int tap, int channel, int depth) {
        const Barrier filled = ring_.Reserve(kStageBytes);
        const U32 stage = stages_ + ring_.slot * kStageBytes;
        Rows::StartCopy(stage, x, corner, tap, tile.channel + channel, filled);
        if (!kKeepsWeights) StartWeightsCopy(stage + kRowsBytes, w, tile.column, depth, filled);
        ring_.Advance();
      });
    }
  }

  static void LoadBias(Biases& biases, const U16* bias, const Tile& tile) {
#pragma unroll
    for (int i = 0; i < kColumns / 8; ++i) {
      const int column = tile.column + 8 * i + threadIdx.x % 4 * 2;
      biases[i] = LoadIf(column < tile.end_column, reinterpret_cast<const U32*>(bias + column));
    }
  }

  // Each stage is given back once the products of the next have started.
  template <typename AfterLastStart>
  void Multiply(Sums& sums, int steps, AfterLastStart after_last_start) {
    U32 previous = 0;
#pragma unroll
    for (auto& part : sums) Pin(part);
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
      ring_.Filled(ring_.slot).Await(ring_.parity);
      const U64 x = MatrixAt(stages_ + ring_.slot * kStageBytes, 0);
      const U64 w =
          kKeepsWeights ? MatrixAt(weights_ + step * kWeightBytes, 0) : x + kRowsBytes / 16;
      BeginProducts();
#pragma unroll
      for (int i = 0; i < Shared::kTaps * kSlices * kParts; ++i) {
        const int part = i % kParts;
        const int slice = i / kParts % kSlices * 2;
        const int tap = i / kParts / kSlices;
        StartProduct<Format, kColumns, true>(
            sums[part], x + (part * 64 + tap * Shared::kDilation) * kPanelRowBytes / 16 + slice,
            w + tap * kTapBytes / 16 + slice);
      }
      CommitProducts();
      AwaitProducts<1>();
      if (step > 0) ring_.Release(previous);
      previous = ring_.slot;
      ring_.Advance();
    }
    after_last_start();
    AwaitProducts<0>();
#pragma unroll
    for (auto& part : sums) Pin(part);
    ring_.Release(previous);
  }

  // Into shared memory, from where a thread can take neighbouring columns.
  template <typename Activation>
  void Round(const Sums& sums, const Biases& biases, Activation activation) {
    U16* const first = results_ + threadIdx.x % 32 / 4 * kPitch + threadIdx.x % 4 * 2;
    __syncwarp();
#pragma unroll
    for (int i = 0; i < kParts * kColumns / 4; ++i) {
      const int part = i / (kColumns / 4);
      const int pair = i % (kColumns / 4);
      const auto bias = BitCast<Vector<U16, 2>>(biases[pair / 2]);
      const auto value = [&](int side) {
        const float sum = sums[part][2 * pair + side];
        return activation(kHasBias ? sum + Format::Decode(bias.lane[side]) : sum);
      };
      *reinterpret_cast<U32*>(first + (16 * part + pair % 2 * 8) * kPitch + pair / 2 * 8) =
          EncodePair<Format>(value(0), value(1));
    }
    __syncwarp();
  }

  // A chunk outside the result is given the place of the nearest inside.
  struct Place {
    U32 row, chunk;
    bool is_inside;
  };

  // Of a chunk among those of the warp's own rows.
  Place PlaceOf(const Tile& tile, U32 own_row, U32 own_chunk) const {
    const U32 row = tile.row + threadIdx.x / 32 % 4 * 16 + own_row / 16 * 64 + own_row % 16;
    const U32 chunk = tile.column / 8 + own_chunk;
    Place place{min(row, sizes_.rows - 1), min(chunk, tile.end_column / 8 - 1),
                row < sizes_.rows && chunk >= tile.new_column / 8 && chunk < tile.end_column / 8};
    if constexpr (kReach > 0) {
      const U32 x = place.row % (sizes_.line + kReach);
      place.is_inside = place.is_inside && x < sizes_.line;
      place.row = place.row / (sizes_.line + kReach) * sizes_.line + min(x, sizes_.line - 1);
    }
    return place;
  }

  // One chunk of every 64 bytes, which then come while the warpgroup multiplies.
  template <typename Prefetch>
  void StartPrefetch(const Tile& tile, Prefetch prefetch) const {
    constexpr U32 kOfRow = kColumns / 32;
#pragma unroll
    for (U32 first = 0; first < kWarpRows * kOfRow; first += 32) {
      const U32 number = (first + threadIdx.x % 32) % (kWarpRows * kOfRow);
      const Place place = PlaceOf(tile, number / kOfRow, number % kOfRow * 4);
      prefetch(place.row, place.chunk);
    }
  }

  template <typename Epilogue>
  void Finish(const Tile& tile, Epilogue epilogue) const {
    constexpr U32 kChunksOfRow = kColumns / 8;
#pragma unroll 1
    for (U32 first = 0; first < kWarpRows * kChunksOfRow; first += 32 * kBatch) {
      StartAllThenFinish<kBatch>([&](int i) {
        const U32 number = first + 32 * i + threadIdx.x % 32;
        const U32 own_row = number / kChunksOfRow;
        const U32 own_chunk = number % kChunksOfRow;
        const Place place = PlaceOf(tile, own_row, own_chunk);
        const auto rest = epilogue(place.row, place.chunk);
        const auto result =
            reinterpret_cast<const Vector<U32, 4>*>(results_ + own_row * kPitch)[own_chunk];
        return [=] {
          if (place.is_inside) rest(BitCast<Vector<U16, 8>>(result));
        };
      });
    }
  }

  const ProductSizes sizes_;

  const U32 row_tiles_, tiles_of_group_, tiles_;
  U32 stages_, weights_;
  U16* results_;  // this warp's
  Ring<kStages> ring_;
};
