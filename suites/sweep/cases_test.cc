#include "suites/sweep/cases.h"

#include <set>

#include "engine/api/model_access.h"
#include "engine/ir/graph_error.h"
#include "gtest/gtest.h"

namespace gauntlet::sweep {
namespace {

// The sweep itself runs only at night.
TEST(Cases, HaveTheirOwnNamesAndCompileWhole) {
  Options options{.gpu = "cpu", .fullgraph = true, .compile_only = true};
  std::set<std::string> names;
  for (const Case& each : AllCases()) {
    SCOPED_TRACE(each.name);
    EXPECT_TRUE(names.insert(each.name).second);
    const auto program = ProgramOf(each);
    ASSERT_EQ(program.status(), absl::OkStatus());
    std::vector<TensorRef> types;
    for (const Input& input : each.inputs)
      types.push_back({.dtype = input.dtype, .shape = input.shape});
    Context context =
        ValueOrThrow(ModelAccess::FromProgram(*program).Compile(options)).NewContext();
    const absl::Status status = context.Prepare(types).status();
    // A machine may be too small for a case.
    EXPECT_TRUE(status.ok() || absl::IsResourceExhausted(status)) << status;
  }
  EXPECT_GT(names.size(), 200);
}

}  // namespace
}  // namespace gauntlet::sweep
