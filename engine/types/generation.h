// How a state is made, and how it chooses tokens. docs/generation.md explains both. These are plain
// values, which the engine reads only during the call that is given them.

#ifndef ENGINE_TYPES_GENERATION_H_
#define ENGINE_TYPES_GENERATION_H_

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace gauntlet {

// A list of token ids for each sequence.
using TokenLists = std::vector<std::vector<int64_t>>;

struct StateOptions {
  // For these two, 0 means the size that the model fixes. If its batch is open, 0 means 1 sequence.
  int64_t sequences = 0;
  int64_t capacity = 0;  // the most tokens of one sequence, given and generated
  // The most tokens, over all sequences, that are read in one go. It bounds the working memory of
  // long prompts. With 0, it is 8,192 on a GPU and 1,024 on the CPU, or less for a huge capacity.
  int64_t prompt_chunk = 0;
  std::string logits;  // which output scores the next token, if several could
};

// The logits are divided by the temperature, then cut to the top k, and then to the top p.
struct Sampling {
  double temperature = 0;  // 0 takes the likeliest token
  int64_t top_k = 0;       // 0 for all
  double top_p = 1;
  // A token's draw depends only on `seed` + its sequence's number, and on its position.
  uint64_t seed = 0;
};

struct GenerateOptions {
  int64_t max_tokens = 0;  // for each sequence
  Sampling sampling;
  // A sequence ends when it generates one of these. At most 32.
  std::vector<int64_t> stop_tokens;
  // Called with each token in order, a few steps after it was chosen, on the thread that called
  // Generate. It must not use the state.
  std::function<void(int64_t sequence, int64_t token)> on_token;
};

}  // namespace gauntlet

#endif  // ENGINE_TYPES_GENERATION_H_
