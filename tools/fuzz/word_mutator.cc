// Changes text a word at a time, half of the time. A random byte mostly breaks the syntax, and
// hardly ever makes a number that overflows.

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdint>
#include <random>
#include <string>
#include <string_view>
#include <vector>

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

namespace {

constexpr auto kEdges = std::to_array<std::string_view>(
    {"0", "-1", "3", "65536", "2147483647", "-2147483648", "4294967296", "9223372036854775807",
     "-9223372036854775808", "18446744073709551615", "1e308", "-1e308", "1e-320", "null", ""});

bool IsDigit(unsigned char c) { return std::isdigit(c) != 0; }
bool IsOfWord(unsigned char c) { return std::isalnum(c) != 0 || c == '_'; }

std::vector<std::string_view> RunsOf(std::string_view text, bool (*belongs)(unsigned char)) {
  std::vector<std::string_view> runs;
  for (auto end = text.begin(); end != text.end();) {
    const auto start = std::find_if(end, text.end(), belongs);
    end = std::find_if_not(start, text.end(), belongs);
    if (start != end) runs.emplace_back(start, end);
  }
  return runs;
}

}  // namespace

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  std::mt19937 random(seed);
  const auto one_of = [&](const auto& words) { return words[random() % words.size()]; };
  const std::string text(data, data + size);
  const bool takes_number = random() % 2 == 0;
  const std::vector<std::string_view> runs = RunsOf(text, takes_number ? IsDigit : IsOfWord);
  if (runs.empty() || random() % 2 == 0) return LLVMFuzzerMutate(data, size, most);
  const std::string_view old = one_of(runs);
  std::string changed = text;
  changed.replace(old.data() - text.data(), old.size(),
                  takes_number ? one_of(kEdges) : one_of(runs));
  changed.resize(std::min(changed.size(), most));
  std::ranges::copy(changed, data);
  return changed.size();
}
