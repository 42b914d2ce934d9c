#include "engine/state/store_caches.h"

#include <algorithm>
#include <ranges>

#include "engine/indexing/indexing.h"
#include "engine/ir/attention.h"
#include "engine/ir/gather_each.h"
#include "engine/types/dtype.h"

namespace gauntlet::state {
namespace {

bool IsF32OrHalf(DType dtype) { return dtype == DType::kF32 || Is16BitFloat(dtype); }

Value BelowCasts(const Graph& graph, Value value) {
  while (graph[value].op == Op::kCast) value = graph[value].operands[0];
  return value;
}

struct Cache {
  Value input = 0;
  Value writer = 0;
  std::optional<int64_t> window;
  std::optional<DType> dtype;  // as attention reads it
  std::optional<Expr> before, after;
};

// An operand of attention that is a cache, moved and rounded.
struct Reading {
  const Cache* cache = nullptr;
  std::vector<Value> movements;  // from the operand down
};

// The axis of the node that `axis` of its operand becomes, if the node leaves that axis whole.
std::optional<int> AxisAfter(const Node& node, const Shape& operand, int axis) {
  const Shape& shape = node.type.shape;
  if (node.op == Op::kTranspose) return InversePermutation(node.attributes.axes)[axis];
  if (node.op != Op::kReshape) {
    const bool is_whole =
        node.op == Op::kBroadcast || (node.op == Op::kSlice && node.attributes.steps[axis] == 1);
    return is_whole && shape[axis] == operand[axis] ? std::optional(axis) : std::nullopt;
  }
  return AxisAfterReshape(operand, shape, axis);
}

class CacheStorer {
 public:
  CacheStorer(const DecoderGraph& imported, const Decoder& decoder,
              const Capabilities& capabilities, ShapeEnv& env)
      : graph_(imported.graph),
        decoder_(decoder),
        capabilities_(capabilities),
        builder_(env),
        moved_(graph_.size()) {
    for (size_t i = 0; i < imported.windows.size(); ++i) {
      caches_.push_back({.input = graph_.inputs[kInputsBeforeCaches + i],
                         .writer = BelowCasts(graph_, graph_.outputs[1 + i]),
                         .window = imported.windows[i]});
    }
  }

  Graph Run() && {
    ChooseTypes();
    for (Value input : std::span(graph_.inputs).first(kInputsBeforeCaches))
      moved_[input] = builder_.Input(graph_[input].type);
    for (Cache& cache : caches_) AddInput(cache);
    for (Value value = 0; value < graph_.size(); ++value) {
      const Node& node = graph_[value];
      if (node.op == Op::kInput) continue;
      builder_.set_origin(node.origin);
      std::vector<Value> operands;
      for (Value operand : node.operands) operands.push_back(moved_[operand]);
      if (const auto cache = std::ranges::find(caches_, value, &Cache::writer);
          cache != caches_.end()) {
        moved_[value] = Write(*cache).value();
      } else if (node.op == Op::kAttention) {
        moved_[value] = Attend(node, Attention::Of(builder_, node, operands)).value();
      } else {
        moved_[value] = builder_.AddLike(node, operands);
      }
    }
    std::vector<Value> outputs = {moved_[graph_.outputs[0]]};
    for (const Cache& cache : caches_) outputs.push_back(cache.after->value());
    return std::move(builder_).Finish(std::move(outputs));
  }

 private:
  Expr Moved(Value value) { return {builder_, moved_[value]}; }
  Expr past() { return Moved(graph_.inputs[1]); }
  int AxisOf(const Cache& cache) const { return graph_[cache.writer].attributes.axis; }
  // How many earlier entries the model sees.
  Dim SeenOf(const Cache& cache) const { return graph_[cache.input].type.shape[AxisOf(cache)]; }
  bool StartsAtZero(const Cache& cache) const {
    return decoder_.is_static || SeenOf(cache) == Dim::Symbol(kPastSymbol);
  }

  std::optional<Reading> ReadingOf(Value value) const {
    Reading reading;
    for (;; value = graph_[value].operands[0]) {
      const Node& node = graph_[value];
      if (!IsF32OrHalf(node.type.dtype)) return {};
      if (const auto cache = std::ranges::find(caches_, value, &Cache::writer);
          cache != caches_.end()) {
        reading.cache = &*cache;
        return reading;
      }
      if (IsMovement(node.op)) {
        reading.movements.push_back(value);
      } else if (node.op != Op::kCast) {
        return {};
      }
    }
  }

  // Converting a whole cache at each step would cost more than attending to it.
  DType TypeOfStep(const Node& attention) const {
    const DType own = attention.type.dtype;
    const Dim& key_size = graph_[attention.operands[1]].type.shape[3];
    const Dim& value_size = attention.type.shape[3];
    const auto has = [&](DType dtype) {
      return capabilities_.has_attention && key_size.is_constant() && value_size.is_constant() &&
             capabilities_.has_attention(dtype, key_size.constant(), value_size.constant());
    };
    const bool is_multiplied = capabilities_.gemm_types.contains({own, own});
    return Is16BitFloat(own) && !has(own) && !is_multiplied ? DType::kF32 : own;
  }

  void ChooseTypes() {
    for (const Node& node : graph_.nodes) {
      for (int operand = 1; node.op == Op::kAttention && operand <= 2; ++operand) {
        if (const std::optional<Reading> reading = ReadingOf(node.operands[operand]))
          caches_[reading->cache - caches_.data()].dtype = TypeOfStep(node);
      }
    }
  }

  void AddInput(Cache& cache) {
    const Node& input = graph_[cache.input];
    const Node& writer = graph_[cache.writer];
    TensorType type{cache.dtype.value_or(writer.type.dtype), input.type.shape};
    builder_.set_origin(input.origin);
    if (!decoder_.is_static) {
      type.shape[AxisOf(cache)] = decoder_.room;
      const Dim added = graph_[writer.operands[1]].type.shape[AxisOf(cache)];
      const bool has_own_rows =
          decoder_.sequences() == 1 || (AxisOf(cache) > 0 && type.shape[0] == decoder_.sequences());
      if (added != graph_[graph_.inputs[0]].type.shape[1] || !has_own_rows ||
          (writer.op != Op::kConcat && !StartsAtZero(cache))) {
        throw GraphError(Refusal(writer.origin, " does not append one entry for each token to the ",
                                 "cache '", input.origin, "' of each sequence"));
      }
    }
    if (!StaticSizes(type.shape)) {
      throw GraphError(Refusal(writer.origin, ": the cache '", input.origin, "' is ",
                               input.type.ToString(), ", which changes along more than one axis"));
    }
    cache.before = Expr(builder_, builder_.Input(type));
    moved_[cache.input] =
        Window(cache, *cache.before, input.type.shape).Cast(input.type.dtype).value();
  }

  // For each sequence, the position in the cache of the first entry that the model sees.
  Expr StartOf(const Cache& cache) { return past().Along(0, 2) - SeenOf(cache); }

  // x[b, .., at[b, i], ..], with `at` clamped to the axis.
  Expr TakeClamped(const Expr& x, int axis, const Expr& at) const {
    const Expr within = at.Clamp(0, x.dim(axis) - 1);
    if (decoder_.sequences() == 1) return x.Gather(within.Squeeze(0), axis);
    Shape each = x.shape();
    each[0] = decoder_.sequences();
    return GatherEach(x.BroadcastTo(each).MoveAxis(axis, 1), within).MoveAxis(1, axis);
  }

  // What the model sees of `whole`.
  Expr Window(const Cache& cache, const Expr& whole, const Shape& shape) {
    if (decoder_.is_static) return whole;
    const int axis = AxisOf(cache);
    if (StartsAtZero(cache)) return whole.Slice(axis, 0, shape[axis]);
    return TakeClamped(whole, axis, StartOf(cache) + Iota(builder_, shape[axis]));
  }

  Expr Write(Cache& cache) {
    const Node& writer = graph_[cache.writer];
    const Expr& before = *cache.before;
    const Expr added =
        Moved(writer.operands[writer.op == Op::kScatter ? 2 : 1]).Cast(before.dtype());
    if (writer.op == Op::kScatter && added.dim(0) == 1) {
      // An update joins the kernel that computes it, and a scatter does not.
      const Expr at = Moved(writer.operands[1]).Cast(DType::kI64);
      const Expr start = (at < 0).Select(at + before.dim(0), at);
      cache.after = before.Unsqueeze(0).Update(added.Unsqueeze(0), start, 1).Squeeze(0);
    } else if (writer.op == Op::kScatter) {
      cache.after = before.Scatter(Moved(writer.operands[1]), added, ScalarFn::kIdentity);
    } else if (writer.op == Op::kUpdate) {
      cache.after = before.Update(added, Moved(writer.operands[2]), AxisOf(cache));
    } else if (AxisOf(cache) > 0 && before.dim(0) == decoder_.sequences()) {
      cache.after = before.Update(added, past(), AxisOf(cache));
    } else {
      cache.after =
          before.Unsqueeze(0).Update(added.Unsqueeze(0), past(), AxisOf(cache) + 1).Squeeze(0);
    }
    return Window(cache, *cache.after, writer.type.shape).Cast(writer.type.dtype);
  }

  // The operand, in the cache's own type.
  Expr Unrounded(const Reading& reading) {
    const Cache& cache = *reading.cache;
    Expr x = Window(cache, *cache.after, graph_[cache.writer].type.shape);
    for (Value movement : reading.movements | std::views::reverse)
      x = NodeOn(graph_[movement], {x});
    return x;
  }

  // The same, but with all of the cache's room as its keys.
  std::optional<Expr> Whole(const Reading& reading) {
    Expr x = *reading.cache->after;
    std::optional<int> axis = AxisOf(*reading.cache);
    for (Value movement : reading.movements | std::views::reverse) {
      Node node = graph_[movement];
      axis = AxisAfter(node, graph_[node.operands[0]].type.shape, *axis);
      if (!axis) return {};
      node.type.shape[*axis] = decoder_.room;
      x = NodeOn(node, {x});
    }
    return axis == 2 ? std::optional(x) : std::nullopt;
  }

  static Band Shifted(Band band, const Dim& by, const ShapeEnv& env) {
    if (band.has_lower()) band.lower = env.Simplify(band.lower - by);
    if (band.has_upper()) band.upper = env.Simplify(band.upper - by);
    return band;
  }
  static bool UsesPast(const Band& band) {
    return band.lower.Uses(kPastSymbol) || band.upper.Uses(kPastSymbol);
  }
  static void MoveBandIntoMask(Attention& a) {
    a.mask = a.WithPositionsInMask().mask;
    a.band = {};
  }

  void ReadWholeCache(Attention& a, const Cache& cache, const Expr& keys, const Expr& values) {
    const Dim seen = SeenOf(cache);
    if (UsesPast(Shifted(a.band, seen, builder_.env()))) MoveBandIntoMask(a);
    a.band = Shifted(a.band, seen, builder_.env());
    // A query sees what it would if the tokens came one at a time.
    if (cache.window)
      a.band.lower = a.band.has_lower() ? Max(a.band.lower, -*cache.window) : -*cache.window;
    for (std::optional<Expr>* over_keys : {&a.mask, &a.gate}) {
      if (!*over_keys) continue;
      Expr source = **over_keys;
      if (source.node().op == Op::kBroadcast) source = source.operand(0);
      source = source.ReshapeAxes(0, 0, Shape(4 - source.rank(), 1));
      *over_keys = source.dim(3) == 1
                       ? source
                       : TakeClamped(source, 3, Iota(builder_, decoder_.room) - StartOf(cache));
    }
    a.k = keys;
    a.v = values;
    const Expr first = past().BroadcastTo({a.q.dim(0)});
    a.spans = SpansOf(first + a.q.dim(2), first);
  }

  // The past is data in device memory. A band needs a size, so the past moves into the spans.
  void MovePastIntoSpans(Attention& a) {
    if (!UsesPast(a.band)) return;
    const Dim symbol = Dim::Symbol(kPastSymbol);
    const Band relative = Shifted(a.band, symbol, builder_.env());
    if (UsesPast(relative)) return MoveBandIntoMask(a);
    const Expr first = past().BroadcastTo({a.q.dim(0)});
    a.spans = a.spans ? SpansOf(a.spans->At(1, 0), a.spans->At(1, 1).Cast(DType::kI64) + first)
                      : SpansOf(first.Like(a.k.dim(2)).BroadcastTo(first.shape()), first);
    a.band = relative;
  }

  Expr Attend(const Node& node, Attention a) {
    const std::optional<Reading> keys = ReadingOf(node.operands[1]);
    const std::optional<Reading> values = ReadingOf(node.operands[2]);
    const DType dtype = keys || values ? TypeOfStep(node) : node.type.dtype;
    if (keys) a.k = Unrounded(*keys);
    if (values) a.v = Unrounded(*values);
    if (keys && values && !StartsAtZero(*keys->cache) && !a.spans &&
        SeenOf(*keys->cache) == SeenOf(*values->cache) &&
        a.q.dim(2) == graph_[graph_.inputs[0]].type.shape[1] &&
        (decoder_.sequences() == 1 || a.q.dim(0) == decoder_.sequences())) {
      const std::optional<Expr> all_keys = Whole(*keys);
      const std::optional<Expr> all_values = Whole(*values);
      for (Expr* x : {&a.k, &a.v}) *x = x->Cast(dtype);
      if (all_keys && all_values) ReadWholeCache(a, *keys->cache, *all_keys, *all_values);
    }
    for (Expr* x : {&a.q, &a.k, &a.v}) *x = x->Cast(dtype);
    MovePastIntoSpans(a);
    return a.Add().Cast(node.type.dtype);
  }

  const Graph& graph_;
  const Decoder& decoder_;
  const Capabilities& capabilities_;
  Builder builder_;
  std::vector<Value> moved_;
  std::vector<Cache> caches_;
};

}  // namespace

Graph StoreCaches(const DecoderGraph& imported, const Decoder& decoder,
                  const Capabilities& capabilities, ShapeEnv& env) {
  return CacheStorer(imported, decoder, capabilities, env).Run();
}

bool MayBeCausal(const Graph& graph) {
  return std::ranges::all_of(graph.nodes, [&](const Node& node) {
    if (node.op != Op::kAttention || BandOf(node.attributes).has_upper() || node.type.shape[2] == 1)
      return true;
    const std::optional<int> mask = OptionalOperandsOf(graph, node.operands).mask;
    if (!mask) return false;
    const Node& given = graph[node.operands[*mask]];
    return given.op != Op::kBroadcast || graph[given.operands[0]].type.shape[2] != 1;
  });
}

}  // namespace gauntlet::state
