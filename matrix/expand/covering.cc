#include "matrix/expand/covering.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <random>

namespace gauntlet::matrix {
namespace {

// In tuples looked at. The whole search takes a second or two at most.
constexpr int64_t kTotalEffort = 400'000'000;
constexpr int64_t kEffortPerTuple = 10'000;  // before giving up on one row fewer
constexpr int64_t kTabuSteps = 3;

class Builder {
 public:
  Builder(Solver& solver, const Tuples& tuples, uint64_t seed)
      : solver_(solver),
        tuples_(tuples),
        random_(seed),
        state_(tuples.size()),
        position_(tuples.size()),
        uncovered_(tuples.size()) {
    std::iota(position_.begin(), position_.end(), 0);
    std::iota(uncovered_.begin(), uncovered_.end(), 0);
  }

  std::vector<Row> Build(std::vector<Row> fixed) {
    fixed_ = static_cast<int>(fixed.size());
    for (Row& row : fixed) AddRow(std::move(row));
    while (!uncovered_.empty()) AddGreedyRow();
    std::vector<Row> best = rows_;
    const int floor = std::max(LowerBound(), fixed_ + 1);
    while (std::ssize(rows_) > floor && effort_ < kTotalEffort) {
      RemoveLeastUsefulRow();
      const int64_t limit = std::min(kTotalEffort, effort_ + kEffortPerTuple * tuples_.size());
      while (!uncovered_.empty() && effort_ < limit) Step();
      if (!uncovered_.empty()) break;
      best = rows_;
    }
    return best;
  }

 private:
  struct TupleState {
    int rows = 0;    // that cover it
    int weight = 1;  // grows while the search fails to keep it covered
  };

  // Not a standard distribution: those differ between C++ libraries, and plans must not.
  int Random(size_t bound) { return static_cast<int>(random_() % bound); }

  void Forget(int tuple) {
    position_[uncovered_.back()] = position_[tuple];
    uncovered_[position_[tuple]] = uncovered_.back();
    uncovered_.pop_back();
  }

  void Cover(int tuple) {
    if (state_[tuple].rows++ == 0) Forget(tuple);
  }

  void Uncover(int tuple) {
    if (--state_[tuple].rows > 0) return;
    position_[tuple] = static_cast<int>(uncovered_.size());
    uncovered_.push_back(tuple);
  }

  void AddRow(Row row) {
    for (int set = 0; set < tuples_.sets(); ++set) Cover(tuples_.At(set, row));
    rows_.push_back(std::move(row));
    changed_at_.emplace_back(solver_.size(), -kTabuSteps);
  }

  // For each value of `axis`, the uncovered tuples that it would complete in the partial row.
  std::vector<int> Gains(const Row& partial, int axis) const {
    std::vector<int> gains(solver_.ValuesOf(axis));
    for (const auto& [set, stride] : tuples_.SetsWith(axis)) {
      int first = tuples_.FirstOf(set);
      bool complete = true;
      for (const Tuples::Term& term : tuples_.TermsOf(set)) {
        if (term.axis == axis) continue;
        complete = complete && partial[term.axis] != kFree;
        first += partial[term.axis] * term.stride;
      }
      for (int value = 0; complete && value < std::ssize(gains); ++value) {
        gains[value] += state_[first + value * stride].rows == 0;
      }
    }
    return gains;
  }

  std::vector<int> Shuffled(int count) {
    std::vector<int> order(count);
    for (int i = 0; i < count; ++i) {
      order[i] = i;
      std::swap(order[i], order[Random(i + 1)]);
    }
    return order;
  }

  void AddGreedyRow() {
    const int tuple = uncovered_[Random(uncovered_.size())];
    Row partial = tuples_.RowOf(tuple);
    std::optional<Row> start =
        solver_.Complete(partial, rows_.empty() ? solver_.Defaults() : rows_.back());
    if (!start) return Forget(tuple);
    Row witness = *std::move(start);
    for (const int axis : Shuffled(solver_.size())) {
      if (partial[axis] != kFree) continue;
      const std::vector<int> gains = Gains(partial, axis);
      std::vector<int> values = Shuffled(solver_.ValuesOf(axis));
      std::ranges::stable_sort(values, std::greater(), [&](int value) { return gains[value]; });
      for (const int value : values) {
        const int before = std::exchange(witness[axis], value);
        partial[axis] = value;
        if (solver_.AllowsChange(witness, axis)) break;
        witness[axis] = before;
        if (std::optional<Row> repaired = solver_.Complete(partial, witness)) {
          witness = *std::move(repaired);
          break;
        }
      }
    }
    AddRow(std::move(witness));
  }

  // Each tuple of one set needs a row of its own, so the largest set bounds the number of rows.
  int LowerBound() const {
    std::ptrdiff_t most = 0;
    for (int set = 0; set < tuples_.sets(); ++set) {
      most = std::max(most, std::count_if(state_.begin() + tuples_.FirstOf(set),
                                          state_.begin() + tuples_.FirstOf(set + 1),
                                          [](const TupleState& state) { return state.rows > 0; }));
    }
    return static_cast<int>(most);
  }

  void RemoveLeastUsefulRow() {
    int chosen = fixed_;
    int least = std::numeric_limits<int>::max();
    for (int index = fixed_; index < std::ssize(rows_); ++index) {
      int alone = 0;
      int set = 0;
      for (; set < tuples_.sets() && alone < least; ++set)
        alone += state_[tuples_.At(set, rows_[index])].rows == 1;
      effort_ += set;
      if (alone < least) {
        least = alone;
        chosen = index;
      }
    }
    for (int set = 0; set < tuples_.sets(); ++set) Uncover(tuples_.At(set, rows_[chosen]));
    rows_.erase(rows_.begin() + chosen);
    changed_at_.pop_back();
  }

  int64_t Score(const Row& row, int axis, int value) {
    int64_t score = 0;
    for (const auto& [set, stride] : tuples_.SetsWith(axis)) {
      const int tuple = tuples_.At(set, row);
      const TupleState& lost = state_[tuple];
      const TupleState& won = state_[tuple + (value - row[axis]) * stride];
      score += (won.rows == 0) * won.weight - (lost.rows == 1) * lost.weight;
    }
    effort_ += std::ssize(tuples_.SetsWith(axis));
    return score;
  }

  void Change(int index, int axis, int value) {
    Row& row = rows_[index];
    for (const auto& [set, stride] : tuples_.SetsWith(axis)) {
      const int tuple = tuples_.At(set, row);
      Uncover(tuple);
      Cover(tuple + (value - row[axis]) * stride);
    }
    effort_ += std::ssize(tuples_.SetsWith(axis));
    row[axis] = value;
    changed_at_[index][axis] = moves_;
  }

  // Covers one uncovered tuple, by the single change that costs least.
  void Step() {
    ++moves_;
    const int tuple = uncovered_[Random(uncovered_.size())];
    const Row wanted = tuples_.RowOf(tuple);
    const std::span<const Tuples::Term> terms = tuples_.TermsOf(tuples_.SetOf(tuple));
    int best_row = -1;
    int best_axis = 0;
    std::pair<int64_t, int64_t> best;  // the score, then how long the place has been left alone
    for (int index = fixed_; index < std::ssize(rows_); ++index) {
      Row& row = rows_[index];
      int differences = 0;
      int axis = 0;
      for (const Tuples::Term& term : terms) {
        const bool differs = row[term.axis] != wanted[term.axis];
        differences += differs;
        axis = differs ? term.axis : axis;
      }
      const int64_t age = moves_ - changed_at_[index][axis];
      if (differences != 1 || age < kTabuSteps) continue;
      const int before = std::exchange(row[axis], wanted[axis]);
      const bool allowed = !solver_.Constrains(axis) || solver_.AllowsChange(row, axis);
      row[axis] = before;
      if (!allowed) continue;
      const std::pair merit(Score(row, axis, wanted[axis]), age);
      if (best_row < 0 || merit > best) {
        best = merit;
        best_row = index;
        best_axis = axis;
      }
    }
    effort_ += std::ssize(rows_) + solver_.size() + 50;
    if (best_row < 0) return Force(wanted);
    if (best.first <= 0) ++state_[tuple].weight;
    Change(best_row, best_axis, wanted[best_axis]);
  }

  // Where no single change will do, puts the tuple in some row along with whatever it implies.
  void Force(const Row& wanted) {
    const int index = fixed_ + Random(rows_.size() - fixed_);
    const Row repaired = solver_.Complete(wanted, rows_[index]).value_or(rows_[index]);
    effort_ += int64_t{20} * solver_.size() + 2 * tuples_.sets();
    // All at once: a row that is half changed may not be allowed.
    for (int set = 0; set < tuples_.sets(); ++set) {
      Cover(tuples_.At(set, repaired));
      Uncover(tuples_.At(set, rows_[index]));
    }
    rows_[index] = repaired;
  }

  Solver& solver_;
  const Tuples& tuples_;
  std::mt19937_64 random_;
  std::vector<TupleState> state_;
  std::vector<int> position_;   // of a tuple in uncovered_
  std::vector<int> uncovered_;  // less those found to be impossible
  std::vector<Row> rows_;
  std::vector<std::vector<int64_t>> changed_at_;
  int fixed_ = 0;
  int64_t moves_ = 0;
  int64_t effort_ = 0;
};

}  // namespace

std::vector<Row> CoveringArray(Solver& solver, const Tuples& tuples, std::vector<Row> fixed,
                               uint64_t seed) {
  return Builder(solver, tuples, seed).Build(std::move(fixed));
}

}  // namespace gauntlet::matrix
