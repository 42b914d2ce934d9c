// Attention for long sequences on Hopper, in f16 and bf16.
//
// A block stays on its multiprocessor and takes tiles of queries in turn. One warp keeps shared
// memory filled with keys and values. Two or three warpgroups have 64 queries each, and each works
// on a softmax while the others' products use the tensor cores.

#pragma once

#include "engine/backends/cuda/kernels/attention_softmax.cuh"
#include "engine/backends/cuda/kernels/attention_tiles.cuh"
#include "engine/backends/cuda/kernels/warpgroup.cuh"

// A ring of [kRows, kSize] tiles in shared memory.
template <int kRows, int kSize, int kSlots>
struct TileRing : Ring<kSlots> {
  static constexpr int kPanels = (kSize + kPanelColumns - 1) / kPanelColumns;
  static constexpr int kPanelBytes = kRows * kPanelRowBytes;
  static constexpr int kTileBytes = kPanels * kPanelBytes;
  static constexpr int kBytes = kSlots * kTileBytes;
  using Ring<kSlots>::slot;

  U32 tiles;

  void Fill(const TensorMap& map, int batch, int head, int first_row) {
    if (threadIdx.x == 0) {
      const Barrier filled = this->Reserve(kTileBytes);
#pragma unroll
      for (int panel = 0; panel < kPanels; ++panel) {
#pragma unroll
        for (int row = 0; row < kRows; row += kCopiedRows) {
          StartPanelCopy(tiles + slot * kTileBytes + panel * kPanelBytes + row * kPanelRowBytes,
                         map, batch, head, first_row + row, panel * kPanelColumns, filled);
        }
      }
    }
    this->Advance();
  }

  U64 Await() const {
    this->Filled(slot).Await(this->parity);
    return MatrixAt(tiles + slot * kTileBytes, kPanelBytes);
  }

  void Release() {
    Ring<kSlots>::Release(slot);
    this->Advance();
  }
};

template <typename Format, int kKeySize, int kValueSize, int kGroups, int kKeys, int kStages,
          bool kTakesTurns, typename Mask, bool kMaskHasRows>
struct WarpgroupAttention {
  static constexpr int kRows = 64 * kGroups;
  using Queries = TileRing<kRows, kKeySize, 1>;
  using Keys = TileRing<kKeys, kKeySize, kStages>;
  using Values = TileRing<kKeys, kValueSize, kStages>;
  using Walk = KeyWalk<kRows, kKeys, U16, Mask>;
  static constexpr int kSums = Values::kPanels * kPanelColumns / 2;
  // A thread's registers. All start with an equal share, in steps of eight. A group that asked for
  // more than the loading one gives up would wait for ever.
  static constexpr int kFirstRegisters = 65536 / (128 * (kGroups + 1)) / 8 * 8;
  static constexpr int kComputingRegisters = kGroups == 2 ? 232 : 160;
  static constexpr int kLoadingRegisters =
      kFirstRegisters - kGroups * (kComputingRegisters - kFirstRegisters);

  const AttentionArguments<U16, Mask>& a;
  Queries queries;
  Keys keys;
  Values values;

  WarpgroupAttention(const AttentionArguments<U16, Mask>& arguments) : a(arguments) {
    extern __shared__ U8 shared[];
    queries.tiles = (SharedAddress(shared) + kSwizzleBytes - 1) / kSwizzleBytes * kSwizzleBytes;
    keys.tiles = queries.tiles + Queries::kBytes;
    values.tiles = keys.tiles + Keys::kBytes;
    queries.barriers = values.tiles + Values::kBytes;
    keys.barriers = queries.barriers + Queries::kBarrierBytes;
    values.barriers = keys.barriers + Keys::kBarrierBytes;
  }

  void Run(const TensorMap& q, const TensorMap& k, const TensorMap& v, int tiles) {
    if (threadIdx.x == 0) {
      queries.Init(4 * kGroups);
      keys.Init(4 * kGroups);
      values.Init(4 * kGroups);
    }
    PublishBarriers();
    AwaitPreviousKernel();
    // The shuffle tells the compiler that a warp agrees on it.
    const int group = __shfl_sync(kWholeWarp, threadIdx.x / 128, 0) - 1;
    if (group < 0) {
      asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kLoadingRegisters));
      if (threadIdx.x >= 32) return;
      ForOwnTiles(tiles, [&](const QueryTile& tile) { Load(tile, q, k, v); });
    } else {
      asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kComputingRegisters));
      if (group == kGroups - 1) PassTurn(group);
      ForOwnTiles(tiles, [&](const QueryTile& tile) { Compute(tile, group); });
      if (group == 0) AwaitTurn(group);
    }
  }

  // Tiles are dealt forth and back, so that the block with the longest gets a short one next.
  template <typename Visit>
  void ForOwnTiles(int tiles, Visit visit) const {
#pragma unroll 1
    for (int round = 0;; ++round) {
      const int number =
          round * gridDim.x + (round % 2 == 0 ? blockIdx.x : gridDim.x - 1 - blockIdx.x);
      if (number >= tiles) return;
      visit(QueryTile(a, kRows, number, tiles));
    }
  }

  // The warpgroups start their products in turn, which keeps their softmaxes apart.
  static void AwaitTurn(int group) {
    if (kTakesTurns) ::AwaitTurn(group);
  }
  static void PassTurn(int group) {
    if (kTakesTurns) PassTurnTo(group == kGroups - 1 ? 0 : group + 1);
  }

  // A tensor copy cannot stop at a sequence's own length, and a NaN from beyond it would survive a
  // weight of 0. So the last tile is moved back to end there: with a length of 200, keys 128 to 199
  // come as the end of 72 to 199. Rows before the first arrive as zeros.
  int FirstLoaded(const KeptKeys& kept, KeyTile tile) const {
    return a.spans == nullptr ? tile.first : min(tile.first, kept.length - kKeys);
  }

  // In the order of use: the keys are a tile ahead of the values.
  void Load(const QueryTile& tile, const TensorMap& q, const TensorMap& k, const TensorMap& v) {
    const KeptKeys kept(a, tile.batch);
    Walk walk(a, tile, kept);
    KeyTile next = walk.Next();
    if (!next.exists) return;
    keys.Fill(k, tile.batch, tile.key_head, FirstLoaded(kept, next));
    queries.Fill(q, tile.batch, tile.head, tile.first);
    while (next.exists) {
      const int first = FirstLoaded(kept, next);
      next = walk.Next();
      if (next.exists) keys.Fill(k, tile.batch, tile.key_head, FirstLoaded(kept, next));
      values.Fill(v, tile.batch, tile.key_head, first);
    }
  }

  static void StartScores(float (&scores)[kKeys / 2], U64 q, U64 k) {
    BeginProducts();
    StartProduct<Format, kKeys, false>(scores, q, k);
#pragma unroll
    for (int step = 1; step < (kKeySize + 15) / 16; ++step) {
      StartProduct<Format, kKeys, true>(scores,
                                        q + (step / 4 * Queries::kPanelBytes + step % 4 * 32) / 16,
                                        k + (step / 4 * Keys::kPanelBytes + step % 4 * 32) / 16);
    }
    CommitProducts();
  }

  static void StartSums(float (&out)[kSums], const U32 (&weights)[kKeys / 4], U64 v) {
    Pin(out);
    BeginProducts();
#pragma unroll
    for (int step = 0; step < kKeys / 16; ++step) {
#pragma unroll
      for (int panel = 0; panel < Values::kPanels; panel += 2) {
        const U64 from = v + panel * Values::kPanelBytes / 16 + step * kPanelRowBytes;
        if (panel + 1 < Values::kPanels) {
          StartProduct<Format, 128>(out + 32 * panel, weights + 4 * step, from);
        } else {
          StartProduct<Format, 64>(out + 32 * panel, weights + 4 * step, from);
        }
      }
    }
    CommitProducts();
  }

  static void Narrow(const float (&scores)[kKeys / 2], U32 (&weights)[kKeys / 4]) {
#pragma unroll
    for (int i = 0; i < kKeys / 4; ++i) {
      weights[i] = EncodePair<Format>(scores[2 * i], scores[2 * i + 1]);
      asm volatile("" : "+r"(weights[i])::"memory");
    }
  }

  void Compute(const QueryTile& tile, int group) {
    const int first_of_group = tile.first + group * 64;
    const int first_query = first_of_group + threadIdx.x / 32 % 4 * 16 + threadIdx.x % 32 / 4;
    const KeptKeys kept(a, tile.batch);
    Walk walk(a, tile, kept);
    RunningSoftmax<kKeys> softmax;
    float out[kSums] = {};
    KeyTile current = walk.Next();
    if (current.exists) {
      float scores[kKeys / 2];
      U32 weights[kKeys / 4];
      const auto is_cut = [&] { return !KeepsAll(kept, first_of_group, 64, current.first, kKeys); };
      const auto take_scores = [&] {
        softmax.Take(
            a, scores, FirstLoaded(kept, current), is_cut(), current.is_masked, [&](int r) {
              auto row =
                  KeysOfRow<kMaskHasRows>(a, kept, {tile.batch, tile.head, first_query + r * 8});
              row.begin = max(row.begin, current.first);
              return row;
            });
        Narrow(scores, weights);
      };
      const U64 q = queries.Await() + group * 64 * kPanelRowBytes / 16;
      StartScores(scores, q, keys.Await());
      AwaitProducts<0>(scores);
      keys.Release();
      take_scores();
#pragma unroll 1
      for (current = walk.Next(); current.exists; current = walk.Next()) {
        const U64 k = keys.Await();
        AwaitTurn(group);
        StartScores(scores, q, k);
        StartSums(out, weights, values.Await());
        PassTurn(group);
        AwaitProducts<1>(scores);
        keys.Release();
        AwaitProducts<0>(out);
        values.Release();
        const bool is_plain = a.cap == 0 && !current.is_masked && !is_cut();
        if (is_plain && softmax.template TakeKeepingPeaks<Format>(a.scale, scores, weights))
          continue;
        take_scores();
        softmax.Decay(out);
      }
      queries.Release();
      StartSums(out, weights, values.Await());
      AwaitProducts<0>(out);
      values.Release();
    }
    StoreRows<Format, kValueSize>(a, {tile.batch, tile.head, first_query}, out, softmax.sum);
  }
};
