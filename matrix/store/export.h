#ifndef MATRIX_STORE_EXPORT_H_
#define MATRIX_STORE_EXPORT_H_

#include <ostream>
#include <span>

#include "matrix/store/reader.h"

namespace gauntlet::matrix {

// Both stream a record per case, and one per missing cell. Call them inside Database::Read.
void ExportJson(Database& store, std::span<const RunInfo> runs, std::ostream& out);
// With a column per axis and per metric. Text that a spreadsheet would take for a formula gets a
// leading apostrophe.
void ExportCsv(Database& store, std::span<const RunInfo> runs, std::ostream& out);

}  // namespace gauntlet::matrix

#endif  // MATRIX_STORE_EXPORT_H_
