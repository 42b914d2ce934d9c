#include "suites/sweep/cases.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace gauntlet::sweep {
namespace {

using absl::StrCat;
using absl::StrFormat;
using Cases = std::vector<Case>;

std::string Name(const Sizes& sizes) { return absl::StrJoin(sizes, "x"); }
std::string List(const Sizes& sizes) { return StrCat("[", absl::StrJoin(sizes, ","), "]"); }
std::string Repeated(int64_t value, size_t count) { return List(Sizes(count, value)); }
std::string Integers(std::string_view name, const Sizes& values) {
  return StrFormat("%s = Constant <value_ints = %s> ()\n", name, List(values));
}

// Alone, with channels first, and as networks have it.
void AddBothWays(Cases& cases, const Case& image_case, int64_t channels = 0) {
  cases.push_back(image_case);
  cases.push_back(
      BetweenConvolutions(image_case, channels > 0 ? channels : image_case.inputs[0].shape[1]));
}

struct Convolution {
  Sizes x;
  int64_t filters;
  Sizes window;  // one size stands for every axis
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t groups = 1;
  bool transposed = false;
};

// With a bias and a ReLU. Windows that overlap are padded to keep the size, but for the stride.
Case CaseOf(Convolution conv) {
  const size_t axes = conv.x.size() - 2;
  conv.window.resize(axes, conv.window[0]);
  Sizes w = {conv.filters, conv.x[1] / conv.groups};
  if (conv.transposed) w = {conv.x[1], conv.filters / conv.groups};
  w.insert(w.end(), conv.window.begin(), conv.window.end());
  Sizes pads;
  for (size_t i = 0; i < 2 * axes; ++i) {
    const int64_t span = (conv.window[i % axes] - 1) * conv.dilation + 1;
    pads.push_back(std::max<int64_t>(span - conv.stride + 1, 0) / 2);
  }
  const char* kind = conv.groups == 1 ? "conv" : conv.groups == conv.x[1] ? "depthwise" : "grouped";
  return WithChannelsLast(
      {StrFormat("%s%s_%s_to%d_k%s_s%d_d%d_g%d", conv.transposed ? "transposed_" : "", kind,
                 Name(conv.x), conv.filters, Name(conv.window), conv.stride, conv.dilation,
                 conv.groups),
       {{"x", conv.x}},
       StrFormat("sum = Conv%s <strides = %s, dilations = %s, pads = %s, group = %d> (x, w, b)\n"
                 "y = Relu(sum)",
                 conv.transposed ? "Transpose" : "", Repeated(conv.stride, axes),
                 Repeated(conv.dilation, axes), List(pads), conv.groups),
       {{"w", w}, {"b", {conv.filters}}}});
}

void AddDenseConvolutions(Cases& cases) {
  for (const Sizes& x : {Sizes{32, 64, 56, 56}, {32, 256, 14, 14}, {1, 128, 256, 256}}) {
    for (const int64_t window : {1, 3, 5}) {
      for (const int64_t stride : {1, 2}) cases.push_back(CaseOf({x, x[1], {window}, stride}));
    }
    for (const int64_t dilation : {2, 12}) cases.push_back(CaseOf({x, x[1], {3}, 1, dilation}));
  }
  for (const Convolution& conv :
       std::vector<Convolution>{// Stems and patches.
                                {{32, 3, 224, 224}, 64, {7}, 2},
                                {{32, 3, 224, 224}, 32, {3}, 2},
                                {{32, 3, 224, 224}, 96, {4}, 4},
                                {{32, 3, 224, 224}, 768, {16}, 16},
                                {{16, 3, 518, 518}, 384, {14}, 14},
                                {{8, 3, 512, 512}, 32, {7}, 4},
                                {{32, 96, 56, 56}, 192, {2}, 2},
                                // Few or odd channels, and windows that are not square.
                                {{2, 128, 256, 256}, 3, {3}},
                                {{8, 256, 64, 64}, 21, {1}},
                                {{8, 256, 80, 80}, 255, {1}},
                                {{32, 58, 28, 28}, 58, {3}},
                                {{32, 128, 17, 17}, 192, {1, 7}},
                                {{32, 2, 56, 56}, 1, {7}},
                                {{1, 512, 7, 7}, 512, {3}},
                                // Audio.
                                {{8, 1, 160000}, 512, {10}, 5},
                                {{8, 512, 8000}, 512, {3}, 2},
                                {{8, 80, 3000}, 768, {3}},
                                {{4, 128, 16384}, 128, {7}, 1, 3},
                                {{4, 32, 65536}, 32, {11}, 1, 5},
                                {{4, 32, 65536}, 1, {7}},
                                // Video and volumes.
                                {{4, 3, 16, 112, 112}, 64, {3, 7, 7}, 2},
                                {{4, 64, 16, 56, 56}, 64, {3}},
                                {{4, 64, 16, 56, 56}, 128, {3}, 2},
                                {{4, 64, 16, 56, 56}, 144, {1, 3, 3}},
                                {{4, 144, 8, 56, 56}, 64, {3, 1, 1}},
                                {{1, 32, 64, 64, 64}, 32, {3}, 1, 2}}) {
    cases.push_back(CaseOf(conv));
  }
}

void AddGroupedConvolutions(Cases& cases) {
  for (const Sizes& x : {Sizes{32, 96, 56, 56}, {32, 672, 14, 14}}) {
    for (const int64_t window : {3, 5, 7}) {
      for (const int64_t stride : {1, 2})
        cases.push_back(CaseOf({x, x[1], {window}, stride, 1, x[1]}));
    }
    for (const Sizes& window : {Sizes{13}, {31}, {1, 11}, {11, 1}})
      cases.push_back(CaseOf({x, x[1], window, 1, 1, x[1]}));
    for (const int64_t width : {2, 4, 8, 16, 24, 48})
      cases.push_back(CaseOf({x, x[1], {3}, 1, 1, x[1] / width}));
    cases.push_back(CaseOf({x, x[1], {3}, 2, 1, x[1] / 8}));
    cases.push_back(CaseOf({x, x[1], {1}, 1, 1, 4}));
    cases.push_back(CaseOf({x, 2 * x[1], {7}, 2, 1, x[1]}));
  }
  for (const int64_t dilation : {2, 4, 12, 36})
    cases.push_back(CaseOf({{8, 384, 64, 64}, 384, {3}, 1, dilation, 384}));
  for (const Convolution& conv :
       std::vector<Convolution>{{{32, 64, 56, 56}, 64, {7}, 1, 3, 64},
                                {{32, 58, 28, 28}, 58, {3}, 1, 1, 58},
                                {{8, 256, 64, 64}, 256, {3}, 1, 2, 32},
                                {{16, 512, 1500}, 512, {31}, 1, 1, 512},
                                {{8, 2048, 1024}, 2048, {4}, 1, 1, 2048},
                                {{8, 512, 4000}, 512, {3}, 1, 64, 512},
                                {{8, 768, 499}, 768, {128}, 1, 1, 16},
                                {{4, 56, 16, 56, 56}, 56, {3}, 1, 1, 56},
                                {{4, 216, 16, 28, 28}, 216, {3}, 2, 1, 216},
                                {{4, 128, 8, 28, 28}, 128, {3}, 1, 1, 32}}) {
    cases.push_back(CaseOf(conv));
  }
}

void AddTransposedConvolutions(Cases& cases) {
  for (Convolution conv : std::vector<Convolution>{{{8, 256, 64, 64}, 128, {2}, 2},
                                                   {{8, 256, 32, 32}, 256, {4}, 2},
                                                   {{8, 128, 64, 64}, 64, {3}, 2},
                                                   {{8, 96, 37, 37}, 96, {4}, 4},
                                                   {{16, 64, 128, 128}, 3, {4}, 2},
                                                   {{8, 21, 32, 32}, 21, {16}, 8},
                                                   {{8, 64, 64, 64}, 64, {4}, 2, 1, 64},
                                                   {{8, 128, 32, 32}, 128, {4}, 2, 1, 8},
                                                   {{4, 512, 512}, 256, {16}, 8},
                                                   {{4, 64, 32768}, 32, {4}, 2},
                                                   {{8, 512, 4000}, 1, {16}, 8},
                                                   {{1, 64, 32, 32, 32}, 32, {2}, 2}}) {
    conv.transposed = true;
    cases.push_back(CaseOf(conv));
  }
}

void AddResizing(Cases& cases) {
  const auto add = [&](const Sizes& x, int64_t side, std::string_view mode,
                       std::string_view coordinates) {
    Sizes sizes(x.size(), side);
    std::copy_n(x.begin(), 2, sizes.begin());
    AddBothWays(
        cases,
        {StrCat("resize_", mode, "_", coordinates, "_", Name(x), "_to", side),
         {{"x", x}},
         Integers("sizes", sizes) +
             StrFormat(
                 R"(y = Resize <mode = "%s", coordinate_transformation_mode = "%s"> (x, , , sizes))",
                 mode, coordinates)});
  };
  add({8, 256, 40, 40}, 80, "nearest", "asymmetric");
  add({8, 256, 25, 25}, 63, "nearest", "asymmetric");
  add({8, 256, 64, 64}, 128, "linear", "half_pixel");
  add({8, 256, 16, 16}, 128, "linear", "half_pixel");
  add({8, 64, 148, 148}, 259, "linear", "align_corners");
  add({4, 21, 64, 64}, 512, "linear", "half_pixel");
  add({8, 64, 128, 128}, 48, "linear", "half_pixel");
  add({8, 64, 64, 64}, 128, "cubic", "half_pixel");
  add({2, 32, 32, 32, 32}, 64, "linear", "half_pixel");
  AddBothWays(cases,
              {"depth_to_space_8x256x64x64",
               {{"x", {8, 256, 64, 64}}},
               R"(y = DepthToSpace <blocksize = 2, mode = "CRD"> (x))"},
              64);
  cases.push_back({"grid_sample_64x32x80x80",
                   {{"x", {64, 32, 80, 80}}, {"grid", {64, 300, 16, 2}, DType::kF16, 0.5}},
                   "y = GridSample(x, grid)"});
}

void AddPooling(Cases& cases) {
  const auto add = [&](std::string_view op, const Sizes& x, int64_t window, int64_t stride) {
    const size_t axes = x.size() - 2;
    AddBothWays(cases, {StrCat(op, "_", Name(x), "_k", window, "_s", stride),
                        {{"x", x}},
                        StrFormat("y = %s <kernel_shape = %s, strides = %s, pads = %s> (x)", op,
                                  Repeated(window, axes), Repeated(stride, axes),
                                  Repeated((window - stride + 1) / 2, 2 * axes))});
  };
  for (const std::string_view op : {"MaxPool", "AveragePool"}) {
    add(op, {32, 64, 112, 112}, 3, 2);
    add(op, {32, 128, 56, 56}, 2, 2);
    add(op, {32, 288, 35, 35}, 3, 1);
    add(op, {4, 64, 16, 56, 56}, 3, 2);
  }
  add("MaxPool", {32, 256, 20, 20}, 5, 1);
  add("MaxPool", {32, 256, 20, 20}, 13, 1);
  add("AveragePool", {8, 512, 64, 64}, 16, 16);
  for (const Sizes& x : {Sizes{32, 32, 112, 112}, {64, 2048, 7, 7}, {1, 256, 128, 128}})
    AddBothWays(cases, {"GlobalAveragePool_" + Name(x), {{"x", x}}, "y = GlobalAveragePool(x)"});
}

void AddReductions(Cases& cases) {
  for (const Sizes& x : {Sizes{64, 512, 512}, {8, 32000, 64}, {65536, 64, 4}}) {
    for (const Sizes& axes : {Sizes{0}, {1}, {2}, {0, 2}, {0, 1, 2}}) {
      cases.push_back({StrCat("mean_", Name(x), "_over", Name(axes)),
                       {{"x", x}},
                       Integers("axes", axes) + "y = ReduceMean(x, axes)"});
    }
    for (const int axis : {0, 1, 2}) {
      const std::string suffix = StrCat("_", Name(x), "_over", axis);
      cases.push_back(
          {"softmax" + suffix, {{"x", x}}, StrFormat("y = Softmax <axis = %d> (x)", axis)});
      cases.push_back({"argmax" + suffix,
                       {{"x", x}},
                       StrFormat("y = ArgMax <axis = %d> (x)", axis),
                       {},
                       DType::kI64});
    }
  }
  for (const Sizes& x : {Sizes{32, 128256}, {1, 128256}, {75648, 197}})
    cases.push_back({"softmax_" + Name(x), {{"x", x}}, "y = Softmax(x)"});
  for (const int64_t axis : {1, 2}) {
    cases.push_back({StrCat("cumsum_16x1024x512_over", axis),
                     {{"x", {16, 1024, 512}}},
                     StrFormat("axis = Constant <value_int = %d> ()\ny = CumSum(x, axis)", axis)});
  }
  for (const Sizes& x : {Sizes{32, 128256}, {16, 8400}, {16384, 64}}) {
    cases.push_back({"top_k_" + Name(x),
                     {{"x", x}},
                     Integers("k", {std::min<int64_t>(x[1] / 8, 50)}) +
                         "values, at = TopK(x, k)\ny = Identity(values)"});
  }
}

void AddNormalizations(Cases& cases) {
  for (const Sizes& x :
       {Sizes{262144, 32}, {100352, 96}, {16384, 768}, {4096, 4096}, {64, 150528}}) {
    cases.push_back({"layer_norm_" + Name(x),
                     {{"x", x}},
                     "y = LayerNormalization(x, scale, bias)",
                     {{"scale", {x[1]}}, {"bias", {x[1]}}}});
    cases.push_back(
        {"rms_norm_" + Name(x), {{"x", x}}, "y = RMSNormalization(x, scale)", {{"scale", {x[1]}}}});
  }
  for (const Sizes& x : {Sizes{2, 320, 64, 64},
                         {1, 128, 256, 256},
                         {32, 256, 14, 14},
                         {8, 512, 4000},
                         {1, 32, 64, 64, 64}}) {
    const std::map<std::string, Sizes> affine = {{"scale", {x[1]}}, {"bias", {x[1]}}};
    for (const int groups : {1, 32}) {
      AddBothWays(cases,
                  {StrCat("group_norm_", Name(x), "_g", groups),
                   {{"x", x}},
                   StrFormat("y = GroupNormalization <num_groups = %d> (x, scale, bias)", groups),
                   affine});
    }
    AddBothWays(cases, {"instance_norm_" + Name(x),
                        {{"x", x}},
                        "y = InstanceNormalization(x, scale, bias)",
                        affine});
  }
  const Sizes x = {16, 128, 64, 64};
  AddBothWays(cases, {"l2_norm_of_channels", {{"x", x}}, "y = LpNormalization <axis = 1> (x)"});
  AddBothWays(cases, {"softmax_of_channels", {{"x", x}}, "y = Softmax <axis = 1> (x)"});
}

void AddGathers(Cases& cases) {
  const auto add = [&](std::string_view op, const Sizes& x, const Sizes& at, int axis) {
    cases.push_back({StrCat(op, "_", Name(x), "_at", Name(at), "_axis", axis),
                     {{"x", x}, {"at", at, DType::kI64, static_cast<double>(x[axis] - 1)}},
                     StrFormat("y = %s <axis = %d> (x, at)", op, axis)});
  };
  add("Gather", {30522, 768}, {32, 384}, 0);
  add("Gather", {1000000, 16}, {4096, 64}, 0);
  add("Gather", {732, 12}, {1048576}, 0);
  add("Gather", {32, 1024, 384}, {512}, 1);
  add("Gather", {32, 1024, 384}, {192}, 2);
  add("GatherElements", {48, 512, 512}, {48, 512, 256}, 2);
  add("GatherElements", {32, 1024, 256}, {32, 300, 256}, 1);
  cases.push_back(
      {"scatter_add_65536x128",
       {{"x", {65536, 128}}, {"at", {131072, 1}, DType::kI64, 65535}, {"u", {131072, 128}}},
       R"(y = ScatterND <reduction = "add"> (x, at, u))"});
}

void AddMovement(Cases& cases) {
  for (const auto& [x, order] :
       std::vector<std::pair<Sizes, Sizes>>{{{4096, 4096}, {1, 0}},
                                            {{32, 197, 768}, {0, 2, 1}},
                                            {{32, 384, 12, 64}, {0, 2, 1, 3}},
                                            {{32, 384, 12, 64}, {0, 2, 3, 1}},
                                            {{32, 96, 56, 56}, {0, 2, 3, 1}},
                                            {{32, 56, 56, 96}, {0, 3, 1, 2}},
                                            {{64, 3, 224, 224}, {0, 2, 3, 1}},
                                            {{64, 224, 224, 3}, {0, 3, 1, 2}},
                                            {{32, 8, 7, 8, 7, 96}, {0, 1, 3, 2, 4, 5}},
                                            {{8, 64, 2, 2, 64, 64}, {0, 1, 4, 2, 5, 3}}}) {
    cases.push_back({StrCat("transpose_", Name(x), "_to", Name(order)),
                     {{"x", x}},
                     StrFormat("y = Transpose <perm = %s> (x)", List(order))});
  }
  for (const auto& [first, second] : {std::pair{256, 32}, {128, 128}, {58, 58}}) {
    AddBothWays(cases,
                {StrCat("concat_channels_", first, "_and_", second),
                 {{"a", {32, first, 40, 40}}, {"b", {32, second, 40, 40}}},
                 "y = Concat <axis = 1> (a, b)"},
                first + second);
  }
  for (const int axis : {0, 1, 2}) {
    Sizes small = {64, 196, 768};
    small[axis] = 1;
    cases.push_back({StrCat("concat_one_more_axis", axis),
                     {{"a", small}, {"b", {64, 196, 768}}},
                     StrFormat("y = Concat <axis = %d> (a, b)", axis)});
  }
  for (const std::string_view mode : {"constant", "reflect", "edge"}) {
    AddBothWays(cases, {StrCat("pad_", mode, "_8x64x128x128"),
                        {{"x", {8, 64, 128, 128}}},
                        Integers("pads", {0, 0, 1, 1, 0, 0, 1, 1}) +
                            StrFormat(R"(y = Pad <mode = "%s"> (x, pads))", mode)});
  }
}

struct Attention {
  Sizes q;  // batch, heads, length, size
  int64_t keys;
  std::string_view kind = "plain";
  int64_t key_heads = 0;  // if fewer
};

Case CaseOf(const Attention& attention) {
  const Sizes& q = attention.q;
  const Sizes k = {q[0], attention.key_heads > 0 ? attention.key_heads : q[1], attention.keys,
                   q[3]};
  Case result = {StrCat("attention_", Name(q), "_keys", k[1], "x", k[2], "_", attention.kind),
                 {{"q", q}, {"k", k}, {"v", k}},
                 StrFormat("y = Attention <is_causal = %d> (q, k, v)", attention.kind == "causal")};
  if (attention.kind == "bias") result.inputs.push_back({"mask", {1, q[1], q[2], k[2]}});
  if (attention.kind == "padding") result.inputs.push_back({"mask", {q[0], 1, 1, k[2]}});
  if (result.inputs.size() == 4) result.nodes = "y = Attention(q, k, v, mask)";
  return result;
}

void AddAttention(Cases& cases) {
  for (const int64_t size : {32, 64, 80, 128, 256}) {
    for (const auto& [batch, length] : {std::pair{32, 197}, {16, 512}, {2, 2048}}) {
      for (const std::string_view kind : {"plain", "bias"})
        cases.push_back(CaseOf(Attention{{batch, size > 80 ? 8 : 12, length, size}, length, kind}));
    }
    cases.push_back(CaseOf(Attention{{2, 8, 2048, size}, 2048, "causal"}));
  }
  for (const Attention& attention : std::vector<Attention>{{{2048, 3, 49, 32}, 49, "bias"},
                                                           {{32, 12, 384, 64}, 384, "padding"},
                                                           {{64, 12, 64, 64}, 64},
                                                           {{2, 8, 4096, 40}, 4096},
                                                           {{2, 8, 4096, 40}, 77},
                                                           {{2, 8, 256, 160}, 256},
                                                           {{8, 16, 256, 72}, 256},
                                                           {{1, 1, 4096, 512}, 4096},
                                                           {{8, 1, 16384, 32}, 256},
                                                           {{8, 8, 100, 32}, 850},
                                                           {{8, 32, 1, 128}, 2048, "plain", 8}}) {
    cases.push_back(CaseOf(attention));
  }
}

}  // namespace

std::vector<Case> AllCases() {
  Cases cases;
  for (const auto add :
       {AddDenseConvolutions, AddGroupedConvolutions, AddTransposedConvolutions, AddResizing,
        AddPooling, AddReductions, AddNormalizations, AddGathers, AddMovement, AddAttention}) {
    add(cases);
  }
  return cases;
}

}  // namespace gauntlet::sweep
