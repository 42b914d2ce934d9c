// Tells a command's framework from the command.

#ifndef MATRIX_ADAPTERS_RECOGNITION_H_
#define MATRIX_ADAPTERS_RECOGNITION_H_

#include <map>
#include <string>

#include "matrix/base/files.h"
#include "matrix/os/process.h"
#include "matrix/spec/matrix.h"

namespace gauntlet::matrix {

struct Recognition {
  Framework framework = Framework::kNone;
  // For GoogleTest: false if the program is known to hold no name of a `gauntlet.` property.
  bool may_record_properties = true;
};

// Looks into each program once.
class Recognizer {
 public:
  // Finds no framework where an adapter could change what the command does, or could not reach its
  // tests. Examples are containers, mpirun, and shell lines with pipes.
  Recognition Recognize(const ProcessSpec& command);

 private:
  std::map<Path, Recognition> programs_;
};

// Whether the file is an executable that was linked with GoogleTest.
bool IsGoogleTestProgram(const Path& file);

}  // namespace gauntlet::matrix

#endif  // MATRIX_ADAPTERS_RECOGNITION_H_
