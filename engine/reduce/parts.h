// Parts of a model as cases of their own.

#ifndef ENGINE_REDUCE_PARTS_H_
#define ENGINE_REDUCE_PARTS_H_

#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/cases/case_dir.h"
#include "engine/reduce/model_cutter.h"

namespace gauntlet {

// The nodes that the outputs depend on, without those that are cut away. A cut node's result
// becomes an input, with the values that the reference gives it.
struct Part {
  std::vector<std::string> outputs;
  std::set<int> cut;
  std::vector<int> data_sets;
  bool open_sizes = false;  // whether new inputs leave all their sizes open
};

struct PartCase {
  std::string model_bytes;
  ModelCase model_case;
};

class Parts {
 public:
  // Both must outlive this.
  Parts(const ModelCutter& cutter, const ModelCase& whole);

  Part Whole() const;
  // The values that the first `count` of `nodes` compute, and that later nodes or `outputs` read.
  std::vector<std::string> Frontier(std::span<const int> nodes, size_t count,
                                    const std::vector<std::string>& outputs) const;
  // In order.
  std::vector<int> NodesOf(const Part& part) const;
  // Nodes that compute weights are never cut: a back end treats a weight differently from an input.
  bool DependsOnInputs(int node) const { return depends_on_inputs_[node]; }

  // Fails if the part is no model, as when it would take or give a sequence.
  absl::StatusOr<PartCase> CaseOf(const Part& part);

 private:
  absl::Status FindValues(const std::vector<std::string>& names);
  DeclaredTensor Declared(const std::string& name, const Part& part) const;

  const ModelCutter& cutter_;
  const ModelCase& whole_;
  std::unordered_map<std::string, int> writers_;
  std::vector<bool> depends_on_inputs_;
  std::map<std::string, std::vector<Tensor>> values_;  // one per data set
};

}  // namespace gauntlet

#endif  // ENGINE_REDUCE_PARTS_H_
