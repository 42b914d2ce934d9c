// How much a result proves. The engine reports it, and the matrix stores and gates it.

#ifndef SUPPORT_EVIDENCE_H_
#define SUPPORT_EVIDENCE_H_

#include <array>
#include <string_view>

namespace gauntlet::support {

// From weakest to strongest. The engine's public `gauntlet::Evidence` is a separate enum, because
// its numbers are released and a level cannot be inserted between them.
enum class Evidence { kNone, kCompiled, kInterpreted, kEmulated, kRan };

inline constexpr std::array<std::string_view, 5> kEvidenceNames = {
    "none", "compiled", "interpreted", "emulated", "ran"};

inline std::string_view NameOf(Evidence level) { return kEvidenceNames[static_cast<int>(level)]; }

}  // namespace gauntlet::support

#endif  // SUPPORT_EVIDENCE_H_
