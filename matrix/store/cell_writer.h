// Decides what becomes of a cell's jobs when another arrives. Call these inside Database::Write.

#ifndef MATRIX_STORE_CELL_WRITER_H_
#define MATRIX_STORE_CELL_WRITER_H_

#include <set>
#include <string>
#include <vector>

#include "matrix/result/result.h"
#include "matrix/store/database.h"

namespace gauntlet::matrix {

// An ingested report adds to the cell's cases. A process's result is one more attempt at its shard.
// Returns notes for the user, such as that another report has the same tests.
std::vector<std::string> AddJobToCell(Database& store, int64_t cell, JobResult job);

// Removes the failures that stand for the report's file, and returns the cells that held one.
std::set<int64_t> ForgetUnreadable(Database& store, int64_t run, const JobResult& report);

}  // namespace gauntlet::matrix

#endif  // MATRIX_STORE_CELL_WRITER_H_
