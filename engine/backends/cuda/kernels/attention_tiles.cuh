// Which queries a block takes, and which tiles of keys it must visit for them.

#pragma once

#include "engine/backends/cuda/kernels/attention.cuh"

// As in engine/plan/plan.h.
constexpr int kMaskTile = 64;
constexpr U8 kKeepsSome = 1;
constexpr U8 kChangesSome = 2;

// The queries of one block.
struct QueryTile {
  int batch, head, key_head, first;

  // Where keys may be skipped, later queries usually keep more, and their tiles go first so that
  // the short ones fill the gaps at the end. That order holds within each run of kHeadsAtOnce
  // heads, whose keys then stay in the L2 cache. With 3 tiles and 2 heads at once, the numbers 0,
  // 1, 2 .. are (head 0, tile 2), (1, 2), (0, 1), (1, 1), (0, 0), (1, 0), (2, 2) ..
  template <typename Arguments>
  QueryTile(const Arguments& a, int rows, U32 number = blockIdx.x, U32 count = gridDim.x) {
    constexpr U32 kHeadsAtOnce = 32;
    const U32 tiles = (a.queries + rows - 1) / rows;
    U32 tile = number % tiles;
    U32 matrix = number / tiles;
    if (a.upper < a.keys || a.tiles.data != nullptr) {
      const U32 first_matrix = matrix / kHeadsAtOnce * kHeadsAtOnce;
      const U32 matrices = min(kHeadsAtOnce, count / tiles - first_matrix);
      const U32 within = number - first_matrix * tiles;
      tile = tiles - 1 - within / matrices;
      matrix = first_matrix + within % matrices;
    }
    first = tile * rows;
    head = matrix % a.heads;
    batch = matrix / a.heads;
    key_head = head / a.heads_per_key;
  }
};

// Whether each of these queries keeps each of these keys.
inline bool KeepsAll(const KeptKeys& kept, int first_query, int queries, int first_key, int keys) {
  return first_key >= kept.Begin(first_query + queries - 1) &&
         first_key + keys <= kept.End(first_query);
}

struct KeyTile {
  int first;
  bool exists;
  bool is_masked;  // the mask must be read
};

// The tiles of kKeys keys of which some of kRows queries keeps some. A whole warp must walk
// together: its lanes each read one square of the mask's tiles, and vote.
template <int kRows, int kKeys, typename T, typename Mask>
class KeyWalk {
 public:
  KeyWalk(const AttentionArguments<T, Mask>& a, const QueryTile& tile, const KeptKeys& kept)
      : a_(a), tile_(tile), next_(kept.Begin(tile.first)), end_(kept.End(LastQuery())) {
    if (HasSquares() && next_ < end_) next_ = next_ / kAlignment * kAlignment;
  }

  KeyTile Next() {
    bool is_masked = kIsMasked<Mask>;
    while (HasSquares() && next_ < end_) {
      const int square = next_ / kMaskTile;
      if (square + kSquares > window_ + 32) ReadSquares(square);
      const U32 ahead = keeps_ >> (square - window_);
      if ((ahead & 1) != 0) {
        is_masked = (changes_ >> (square - window_) & ((1 << kSquares) - 1)) != 0;
        break;
      }
      next_ = (ahead != 0 ? square + __ffs(ahead) - 1 : window_ + 32) * kMaskTile;
    }
    const KeyTile found{next_, next_ < end_, is_masked};
    next_ += kKeys;
    return found;
  }

 private:
  static constexpr int kSquares = (kKeys + kMaskTile - 1) / kMaskTile;  // that a tile lies in
  static constexpr int kAlignment = kKeys < kMaskTile ? kKeys : kMaskTile;

  bool HasSquares() const { return kIsMasked<Mask> && a_.tiles.data != nullptr; }
  int LastQuery() const { return min(tile_.first + kRows, a_.queries) - 1; }

  void ReadSquares(int first) {
    window_ = first;
    const int square = first + threadIdx.x % 32;
    const U8* column = a_.tiles.Of(tile_.batch, tile_.head) + square * a_.tiles.column;
    U32 kinds = 0;
#pragma unroll
    for (int row = 0; row < kRows; row += kMaskTile) {
      kinds |= LoadIf(square * kMaskTile < end_,
                      column + min(tile_.first + row, LastQuery()) / kMaskTile * a_.tiles.row);
    }
    keeps_ = __ballot_sync(kWholeWarp, kinds & kKeepsSome);
    changes_ = __ballot_sync(kWholeWarp, kinds & kChangesSome);
  }

  const AttentionArguments<T, Mask>& a_;
  const QueryTile& tile_;
  int next_;
  const int end_;
  int window_ = -32;  // the square that bit 0 of these two stands for
  U32 keeps_ = 0, changes_ = 0;
};
