"""transformers' `generate` on prompts of many lengths, with CUDA graphs on."""

import common
import gauntlet.torch
import torch
import transformers

NEW_TOKENS = 8
SMALL = {
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "vocab_size": 256,
    "initializer_range": 0.1,
}
LLAMA_1B = {
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_hidden_layers": 16,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "vocab_size": 128256,
}


@torch.no_grad()
def run(setting: common.Setting) -> dict[str, float]:
    is_full = setting.is_full_size
    config = transformers.LlamaConfig(**(LLAMA_1B if is_full else SMALL), eos_token_id=None)
    dtype = torch.float16 if is_full else torch.float32
    model = setting.build(lambda: transformers.LlamaForCausalLM(config), dtype)
    lengths = range(5, 1000, 41) if is_full else range(5, 50, 3)
    # With one cache of a fixed capacity, every step after the prompt has the same sizes.
    cache = transformers.StaticCache(config, max_cache_len=lengths[-1] + NEW_TOKENS)
    cache.early_initialization(1, config.num_key_value_heads, config.head_dim, dtype, model.device)

    eager = model.forward
    options = setting.options | {"cudagraph": "on"}
    model.forward = torch.compile(eager, backend="gauntlet", fullgraph=True, options=options)

    def error_on(length: int) -> float:
        cache.reset()
        prompt = torch.randint(config.vocab_size, (1, length), device=setting.device)
        result = model.generate(
            prompt,
            attention_mask=torch.ones_like(prompt),
            past_key_values=cache,
            max_new_tokens=NEW_TOKENS,
            do_sample=False,
            output_logits=True,
            return_dict_in_generate=True,
            disable_compile=True,  # or transformers would compile it again, with Inductor
        )
        expected = eager(result.sequences[:, :-1], use_cache=False).logits[0, length - 1 :]
        return common.error_of(torch.cat(result.logits), expected)

    errors = [error_on(length) for length in lengths[:3]]
    with gauntlet.torch.record() as later:
        errors += [error_on(length) for length in lengths[3:]]
    return {
        "error": max(errors),
        "later_compiles": later.graphs + later.counters.compiles,
        "later_captures": later.counters.captures,
        "later_replays": later.counters.replays,
    }


if __name__ == "__main__":
    common.main(run, __doc__)
