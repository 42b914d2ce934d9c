// Prints docs/operators.md.

#include <iostream>

#include "suites/conformance/operator_table.h"

int main() {
  namespace conformance = gauntlet::conformance;
  const auto tests = conformance::NodeTestsByOperator();
  if (!tests.ok()) {
    std::cerr << tests.status().message() << "\n";
    return 2;
  }
  std::map<std::string, std::vector<conformance::Outcome>> outcomes;
  for (const auto& [op, folders] : *tests) {
    for (const std::string& folder : folders)
      outcomes[op].push_back(conformance::JudgeOnReference(folder));
  }
  std::cout << conformance::OperatorTable(outcomes);
}
