// The line that says most about why a case failed.

#ifndef MATRIX_RESULT_HEADLINE_H_
#define MATRIX_RESULT_HEADLINE_H_

#include <string>

#include "matrix/result/result.h"

namespace gauntlet::matrix {

std::string Headline(const CaseResult& result);

}  // namespace gauntlet::matrix

#endif  // MATRIX_RESULT_HEADLINE_H_
