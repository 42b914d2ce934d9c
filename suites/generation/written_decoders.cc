#include "suites/generation/written_decoders.h"

#include <cmath>

#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"
#include "engine/check/sample_inputs.h"
#include "engine/ir/graph_error.h"
#include "engine/testing/onnx_text.h"

namespace gauntlet {
namespace {

constexpr int64_t kWidth = 128;
constexpr int kLayers = 2;

constexpr char kDecoder[] = R"(<ir_version: 10, opset_import: ["" : 24, "com.microsoft" : 1]>
  g (int64[$0] ids, int64[$0] positions, $1 $2) => (float[] logits, $3)
  <int64[1] zero = {0}, int64[1] one = {1}, int64[1] two = {2}, int64[1] minus_one = {-1},
   int64[1] end = {9223372036854775807}, int64[4] heads = {0, 0, -1, 32}, int64[3] flat = {0, 0, 128}> {
    words = Gather(embedding, ids)  [place] places = Gather(of_position, positions)
    x0 = Add(words, places)
    $4
    logits = MatMul(x2, head) })";

constexpr char kLayer[] = R"(
  qa# = MatMul(x#, wq#)  qb# = Reshape(qa#, heads)  q# = Transpose <perm = [0, 2, 1, 3]> (qb#)
  ka# = MatMul(x#, wk#)  kb# = Reshape(ka#, heads)  k# = Transpose <perm = [0, 2, 1, 3]> (kb#)
  va# = MatMul(x#, wv#)  vb# = Reshape(va#, heads)  v# = Transpose <perm = [0, 2, 1, 3]> (vb#)
  $0
  ya# = Transpose <perm = [0, 2, 1, 3]> (y#)  yb# = Reshape(ya#, flat)  o# = MatMul(yb#, wo#)
  x$1 = Add(x#, o#))";

}  // namespace

std::shared_ptr<const Program> WrittenDecoder(const Form& form) {
  TextModelOptions parts;
  const auto add = [&](const std::string& name, int64_t rows, int64_t columns, double scale) {
    parts.initializers[name] =
        RandomTensor(DType::kF32, {rows, columns}, parts.initializers.size(), scale);
  };
  const double unit = 1 / std::sqrt(kWidth);
  add("embedding", kVocabulary, kWidth, 0.7);
  add("of_position", kPositionsOfDecoder, kWidth, 0.7);
  add("head", kWidth, kVocabulary, unit);
  add("cos", kPositionsOfDecoder, 16, 0.7);
  add("sin", kPositionsOfDecoder, 16, 0.7);
  std::string caches;
  std::string presents;
  std::string layers;
  for (int layer = 0; layer < kLayers; ++layer) {
    const auto numbered = [&](std::string_view text) {
      return absl::StrReplaceAll(text, {{"#", absl::StrCat(layer)}});
    };
    add(numbered("wq#"), kWidth, kWidth, unit);
    add(numbered("wk#"), kWidth, kWidth / 2, unit);
    add(numbered("wv#"), kWidth, kWidth / 2, unit);
    // Large, so that the logits owe more to the cache than to the latest token.
    add(numbered("wo#"), kWidth, kWidth, 2 * unit);
    absl::StrAppend(&caches, layer == 0 ? "" : ", ", numbered(form.caches));
    absl::StrAppend(&presents, layer == 0 ? "" : ", ", numbered(form.presents));
    layers += numbered(absl::Substitute(kLayer, form.layer, layer + 1));
  }
  return ValueOrThrow(ProgramFromText(
      absl::Substitute(kDecoder, form.sizes, form.inputs, caches, presents, layers), parts));
}

std::shared_ptr<const Program> TableDecoder(const Tensor& table) {
  constexpr char kText[] = R"(
    g (int64[batch,tokens] ids, float[batch,past,1] seen) => (float[] logits, float[] all)
    <int64 rows = {$0}, int64[1] last = {2}> {
      row = Mod(ids, rows)  logits = Gather(table, row)
      real = Cast <to = 1> (ids)  added = Unsqueeze(real, last)  all = Concat <axis = 1> (seen, added) })";
  return ValueOrThrow(ProgramFromText(absl::Substitute(kText, table.shape()[0]),
                                      {.initializers = {{"table", table}}}));
}

}  // namespace gauntlet
