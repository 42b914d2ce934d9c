// Which of a device's peak rates bounds a step.

#ifndef ENGINE_PLAN_ARITHMETIC_H_
#define ENGINE_PLAN_ARITHMETIC_H_

#include <string>

#include "engine/plan/plan.h"

namespace gauntlet {

// As StepProfile::arithmetic.
std::string ArithmeticOf(const Step& step);

}  // namespace gauntlet

#endif  // ENGINE_PLAN_ARITHMETIC_H_
