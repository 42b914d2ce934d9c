#include "engine/state/feed.h"

#include <algorithm>

#include "engine/base/elements.h"
#include "engine/types/dtype.h"

namespace gauntlet::state {
namespace {

// Masks that exporters build add this in place of minus infinity. It is finite in f16 too.
constexpr double kMaskedScore = -65504;

bool HasFixedLength(const DecoderInput& input) {
  return input.role == Role::kCache && input.axes[input.length_axis].size;
}

}  // namespace

Feed::Feed(const Decoder& decoder, Dim tokens, ShapeEnv& env, std::optional<int64_t> typical_past)
    : decoder_(decoder), tokens_(std::move(tokens)) {
  const std::vector<DecoderInput>& inputs = decoder.signature.inputs;
  if (decoder.sequences() == 1 &&
      (decoder.is_static || std::ranges::none_of(inputs, HasFixedLength))) {
    past_ = env.AddSymbol(kPastSymbol, typical_past.value_or(decoder.room - env.Hint(tokens_)),
                          {0, decoder.room - env.BoundsOf(tokens_).low});
    env.AvoidGuardsOn(kPastSymbol);
    env.Decide(LessEqual(*past_ + tokens_, decoder.room), "the state's capacity");
  }
  // With no positions to give, the mask is all that tells the model how long the past is.
  Dim longest = past_ && !decoder.signature.Has(Role::kPositions) ? *past_ : 0;
  for (int i = 0; i < std::ssize(inputs); ++i) {
    if (inputs[i].role == Role::kCache) longest = env.Simplify(Max(longest, CacheLength(i)));
  }
  const Dim keys = decoder.is_static ? decoder.room : longest + tokens_;
  for (int i = 0; i < std::ssize(inputs); ++i)
    types_.push_back({inputs[i].dtype, env.Simplify(ShapeOf(i, keys))});
}

Dim Feed::CacheLength(int input) const {
  const DecoderInput& cache = decoder_.signature.inputs[input];
  if (HasFixedLength(cache)) return *cache.axes[cache.length_axis].size;
  if (decoder_.is_static) return decoder_.room;
  const Dim length = past_.value_or(decoder_.room - tokens_);
  const auto window = decoder_.windows.find(input);
  return window == decoder_.windows.end() ? length : Min(length, window->second);
}

Shape Feed::ShapeOf(int input, const Dim& keys) const {
  const DecoderInput& declared = decoder_.signature.inputs[input];
  const int rank = declared.rank();
  Shape shape(rank, 1);
  if (rank > 0) shape[0] = decoder_.sequences();
  if (declared.role == Role::kCache) {
    shape.assign(rank, decoder_.head_size);
    if (declared.batch_axis) shape[*declared.batch_axis] = decoder_.sequences();
    shape[declared.length_axis] = CacheLength(input);
  } else if (declared.role == Role::kMask) {
    shape.back() = keys;
    if (rank == 4) shape[2] = tokens_;
  } else if (declared.role == Role::kTokens || declared.role == Role::kPositions ||
             (declared.role == Role::kZeros && rank == 2)) {
    if (rank > 1) shape[rank - 2] = decoder_.sequences();
    shape.back() = tokens_;
  }
  for (int axis = 0; axis < rank; ++axis) {
    if (declared.axes[axis].size) shape[axis] = *declared.axes[axis].size;
  }
  return shape;
}

Expr Feed::Mask(const TensorType& type, const Expr& past) const {
  const int rank = type.rank();
  const Dim& keys = type.shape.back();
  const bool has_all_keys = past_ && !decoder_.is_static;
  if (has_all_keys && rank == 2) return past.Constant(ScalarTensor(type.dtype, 1.0));
  // Both as positions in the cache that the model sees.
  const Expr key = Iota(past.builder(), keys).Along(rank - 1, rank);
  const Expr first = decoder_.is_static ? past.Along(0, rank) : past.Like(keys - tokens_);
  Expr kept = rank == 2 ? key < first + tokens_
                        : key <= first + Iota(past.builder(), tokens_).Along(2, rank);
  if (!has_all_keys && !decoder_.is_static) kept = kept & (key >= first - past.Along(0, rank));
  if (rank == 2 || !IsFloat(type.dtype)) return kept;
  return kept.Select(past.Constant(ScalarTensor(type.dtype, 0.0)), kMaskedScore);
}

Expr Feed::ValueOf(int input, const Expr& tokens, const Expr& given_past) const {
  const DecoderInput& declared = decoder_.signature.inputs[input];
  const TensorType& type = types_[input];
  const Expr past = past_ ? given_past.Like(*past_).Reshape({1}) : given_past;
  const auto require_own = [&](int axis) {
    if (decoder_.sequences() == 1 ||
        (axis >= 0 && axis < type.rank() && type.shape[axis] == decoder_.sequences()))
      return;
    throw GraphError(Refusal("input '", declared.name, "' is one for all ", decoder_.sequences(),
                             " sequences, which a state lets differ in length. Export the model "
                             "for one sequence, or with an open batch"));
  };
  const auto length = [&](const Dim& added) {
    if (past_) return past.Like(*past_ + added);
    require_own(0);
    return type.rank() == 0 ? past.Reshape({}) + added : past.Along(0, type.rank()) + added;
  };
  const auto value = [&] {
    switch (declared.role) {
      case Role::kMask:
        require_own(0);
        return Mask(type, past);
      case Role::kPositions:
        require_own(type.rank() - 2);
        return Iota(past.builder(), tokens_) + (type.rank() > 1 ? past.Along(0, 2) : past);
      case Role::kPastLength:
        return length(0);
      case Role::kLastPosition:
        return length(tokens_ - 1);
      case Role::kTotalLength:
        // One number for a whole batch is a bound.
        return past_ || Product(type.shape) != 1 || decoder_.sequences() == 1
                   ? length(tokens_)
                   : past.Like(Dim(decoder_.room));
      case Role::kZeros:
        return past.Like(0);
      case Role::kOnes:
        return past.Like(1);
      default:
        return tokens;
    }
  };
  return value().Cast(type.dtype).BroadcastTo(type.shape);
}

absl::StatusOr<std::vector<Dim>> Feed::ReadSizes(int input) {
  const Role role = decoder_.signature.inputs[input].role;
  std::vector<Dim> sizes(Product(types_[input].shape).constant());
  if (role == Role::kZeros) return sizes;
  if (role == Role::kTotalLength && !past_ && sizes.size() == 1) return Shape{decoder_.room};
  if (!past_ || role == Role::kTokens || role == Role::kMask) return ReadConstant(input).status();
  for (int64_t i = 0; i < std::ssize(sizes); ++i) {
    sizes[i] = *past_ + (role == Role::kPositions      ? Mod(i, tokens_)
                         : role == Role::kTotalLength  ? tokens_
                         : role == Role::kLastPosition ? tokens_ - 1
                                                       : 0);
  }
  return sizes;
}

absl::StatusOr<Tensor> Feed::ReadConstant(int input) {
  return Refusal("the values of input '", decoder_.signature.inputs[input].name,
                 "' shape the graph, so no one plan could serve every token");
}

std::optional<Tensor> Feed::FixedValueOf(int input) {
  const DecoderInput& declared = decoder_.signature.inputs[input];
  const std::optional<std::vector<int64_t>> shape = StaticSizes(types_[input].shape);
  if (!shape || declared.role != Role::kOnes) return {};
  return FromVector(declared.dtype, *shape, std::vector<int64_t>(ElementCount(*shape), 1));
}

std::optional<Expr> FoldUniform(const Node& node, const std::vector<Expr>& operands) {
  if (operands.empty()) return {};
  const Expr& x = operands[0];
  // Other constants, such as weights of one element, might not survive conversion to a double.
  const std::optional<double> number = SplatValue(x.builder().graph(), x.value());
  if (number != 0.0 && number != 1.0) return {};
  if (node.op == Op::kGather || node.op == Op::kCast)
    return x.Constant(ScalarTensor(node.type.dtype, *number)).BroadcastTo(node.type.shape);
  if (node.attributes.fn != ScalarFn::kAdd || number != 1.0) return {};
  if (node.op == Op::kScan)
    return (x.Positions(node.attributes.axis) + 1).Cast(x.dtype()).BroadcastTo(x.shape());
  if (node.op != Op::kReduce) return {};
  Dim count = 1;
  for (int axis : node.attributes.axes) count = count * x.dim(axis);
  return x.Like(count).BroadcastTo(node.type.shape);
}

}  // namespace gauntlet::state
