#include "engine/onnx/read/own_schemas.h"

#include <ranges>

#include "absl/base/no_destructor.h"

namespace gauntlet {

const std::vector<OwnSchema>& OwnSchemas() {
  static const absl::NoDestructor<std::vector<OwnSchema>> schemas({
      {"com.microsoft.Attention",
       1,
       {"do_rotary", "mask_filter_value", "num_heads", "past_present_share_buffer",
        "qkv_hidden_sizes", "rotary_embedding_dim", "scale", "unidirectional"}},
      {"com.microsoft.BiasAdd", 1, {}},
      {"com.microsoft.BiasGelu", 1, {}},
      {"com.microsoft.BiasSplitGelu", 1, {}},
      {"com.microsoft.DynamicQuantizeLSTM",
       1,
       {"activation_alpha", "activation_beta", "activations", "clip", "direction", "hidden_size",
        "input_forget"}},
      {"com.microsoft.DynamicQuantizeMatMul", 1, {}},
      {"com.microsoft.EmbedLayerNormalization", 1, {"epsilon", "mask_index_type"}},
      {"com.microsoft.FastGelu", 1, {}},
      {"com.microsoft.FusedConv",
       1,
       {"activation", "activation_params", "auto_pad", "dilations", "group", "kernel_shape", "pads",
        "strides"}},
      {"com.microsoft.FusedGemm",
       1,
       {"activation", "activation_alpha", "activation_beta", "alpha", "beta", "transA", "transB"}},
      {"com.microsoft.FusedMatMul", 1, {"alpha", "transA", "transB", "transBatchA", "transBatchB"}},
      {"com.microsoft.GatherBlockQuantized",
       1,
       {"bits", "block_size", "gather_axis", "quantize_axis"}},
      {"com.microsoft.Gelu", 1, {}},
      {"com.microsoft.GemmFastGelu", 1, {}},
      {"com.microsoft.GroupNorm", 1, {"activation", "channels_last", "epsilon", "groups"}},
      {"com.microsoft.GroupQueryAttention",
       1,
       {"causal", "do_rotary", "k_norm_epsilon", "k_quant_type", "kv_cache_bit_width",
        "kv_num_heads", "local_window_size", "num_heads", "q_norm_epsilon", "qk_norm_epsilon",
        "qk_output", "rotary_interleaved", "scale", "sliding_window_cache", "smooth_softmax",
        "softcap", "v_quant_type"}},
      {"com.microsoft.MatMulIntegerToFloat", 1, {}},
      {"com.microsoft.MatMulNBits",
       1,
       {"K", "N", "accuracy_level", "bits", "block_size", "weight_prepacked"}},
      {"com.microsoft.MultiHeadAttention",
       1,
       {"mask_filter_value", "num_heads", "scale", "unidirectional"}},
      {"com.microsoft.NhwcConv",
       1,
       {"auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"}},
      {"com.microsoft.QAttention",
       1,
       {"do_rotary", "mask_filter_value", "num_heads", "past_present_share_buffer", "scale",
        "unidirectional"}},
      {"com.microsoft.QEmbedLayerNormalization", 1, {"epsilon"}},
      {"com.microsoft.QGemm", 1, {"alpha", "transA", "transB"}},
      {"com.microsoft.QLinearAdd", 1, {}},
      {"com.microsoft.QLinearAveragePool",
       1,
       {"auto_pad", "ceil_mode", "channels_last", "count_include_pad", "kernel_shape", "pads",
        "strides"}},
      {"com.microsoft.QLinearConcat", 1, {"axis"}},
      {"com.microsoft.QLinearGlobalAveragePool", 1, {"channels_last"}},
      {"com.microsoft.QLinearLeakyRelu", 1, {"alpha"}},
      {"com.microsoft.QLinearMul", 1, {}},
      {"com.microsoft.QLinearSigmoid", 1, {}},
      {"com.microsoft.QLinearSoftmax", 1, {"axis", "opset"}},
      {"com.microsoft.QLinearWhere", 1, {}},
      {"com.microsoft.QuickGelu", 1, {"alpha"}},
      {"com.microsoft.RotaryEmbedding",
       1,
       {"interleaved", "is_packed_batching", "num_heads", "rotary_embedding_dim", "scale"}},
      {"com.microsoft.SkipGroupNorm", 1, {"activation", "channels_last", "epsilon", "groups"}},
      {"com.microsoft.SkipLayerNormalization", 1, {"epsilon"}},
      {"com.microsoft.SkipSimplifiedLayerNormalization", 1, {"epsilon"}},
      {"SimplifiedLayerNormalization", 1, {"axis", "epsilon", "stash_type"}},
      {"ai.onnx.preview.FlexAttention", 1, {"prob_mod", "scale", "score_mod", "softmax_precision"}},
      {"Attention",
       25,
       {"is_causal", "kv_num_heads", "left_window_size", "q_num_heads", "qk_matmul_output_mode",
        "right_window_size", "scale", "softcap", "softmax_precision"}},
      {"SpaceToDepth", 28, {"blocksize", "mode"}},
      {"SwiGLU", 28, {"alpha"}},
      {"CausalConvWithState", 29, {"activation", "dilation"}},
      {"DequantizePacked", 29, {"format", "output_dtype", "shape"}},
      {"Expm1", 29, {}},
      {"GeGLU", 29, {"approximate"}},
      {"GroupedMatMul", 29, {"transB"}},
      {"HammingWindow", 29, {"alpha", "beta", "output_datatype", "periodic"}},
      {"LinearAttention",
       29,
       {"chunk_size", "kv_num_heads", "q_num_heads", "scale", "update_rule", "v_num_heads"}},
      {"Log1p", 29, {}},
      {"LogCumSumExp", 29, {"axis"}},
      {"MeanVarianceNormalization", 29, {"axes", "epsilon"}},
      {"Pack", 29, {"axis", "bits", "group_size", "output_type", "radix"}},
      {"Unpack", 29, {"axis", "bits", "group_size", "radix"}},
  });
  return *schemas;
}

const OwnSchema* FindOwnSchema(std::string_view op, int opset) {
  for (const OwnSchema& schema : OwnSchemas() | std::views::reverse) {
    // A model may use one of ONNX Runtime's operators without importing its domain.
    if (schema.op == op && (schema.since <= opset || schema.since == 1)) return &schema;
  }
  return nullptr;
}

}  // namespace gauntlet
