// A *stand-in* is a case that a framework makes up when real tests could not run. Examples are a
// module that does not import, a failed set-up, and an empty list of parameters. It disappears once
// its cause is fixed, and must not then count as a removed test.

#ifndef MATRIX_RESULT_STAND_INS_H_
#define MATRIX_RESULT_STAND_INS_H_

#include <span>

#include "matrix/result/result.h"

namespace gauntlet::matrix {

// Whether the case is a stand-in for a failure. The case must have its message loaded.
bool IsStandIn(const CaseResult& result);

// Whether `gone`, which `cases` lack, was only a stand-in for some of them. All must have their
// messages, properties and metrics loaded.
bool GaveWayTo(const CaseResult& gone, std::span<const CaseResult> cases);

}  // namespace gauntlet::matrix

#endif  // MATRIX_RESULT_STAND_INS_H_
