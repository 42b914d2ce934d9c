// What a fuzz target defines, and what it may use.

#ifndef TOOLS_FUZZ_FUZZ_H_
#define TOOLS_FUZZ_FUZZ_H_

#include <filesystem>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace gauntlet::fuzz {

// Each target defines this. An error is the right answer to a bad input; a finding aborts.
absl::Status Try(const std::string& input);

// Aborts with the message unless the condition holds.
void Demand(bool condition, std::string_view message);

void DemandOk(const absl::Status& status);

// Aborts on an error that blames the program rather than the input, or that says nothing.
void DemandFairError(const absl::Status& status);

// The path of a file in memory that holds `content` until the next call.
std::string AsFile(std::string_view content);

// A folder of this process alone, which goes when it exits.
const std::filesystem::path& ScratchFolder();

}  // namespace gauntlet::fuzz

#endif  // TOOLS_FUZZ_FUZZ_H_
