// The names that attributes have in the text form.

#ifndef ENGINE_IR_TEXT_FIELDS_H_
#define ENGINE_IR_TEXT_FIELDS_H_

#include "engine/ir/graph.h"

namespace gauntlet {

// Calls `visit(name, pointer to member)`. An input's index and a constant's id are not written.
template <typename Visitor>
void ForEachTextField(Visitor visit) {
  visit("fn", &Attributes::fn);
  visit("axis", &Attributes::axis);
  visit("groups", &Attributes::groups);
  visit("scalar", &Attributes::scalar);
  visit("cap", &Attributes::cap);
  visit("axes", &Attributes::axes);
  visit("dims", &Attributes::dims);
  visit("steps", &Attributes::steps);
  visit("dilations", &Attributes::dilations);
  visit("saturate", &Attributes::saturate);
  visit("descending", &Attributes::descending);
  visit("transposed", &Attributes::transposed);
  visit("channels_last", &Attributes::channels_last);
  visit("centered", &Attributes::centered);
  visit("zero_empty_rows", &Attributes::zero_empty_rows);
  visit("zero_nan_rows", &Attributes::zero_nan_rows);
  visit("two_of_four", &Attributes::two_of_four);
  visit("scaling", &Attributes::scaling);
}

}  // namespace gauntlet

#endif  // ENGINE_IR_TEXT_FIELDS_H_
