// Reads the entries of .mlir input.

#ifndef DNN_LIB_DRIVER_MLIRINPUT_H
#define DNN_LIB_DRIVER_MLIRINPUT_H

#include "dnn/Driver/Inputs.h"

namespace dnn::driver {

constexpr size_t kMaxMlirBytes = size_t{256} << 20;

/// Adds a job, with its calls inlined, or else a refusal, for each public
/// function in `text`, which starts on line `firstLine` of `file`.
void readMlir(StringRef text, StringRef file, size_t firstLine, Inputs &inputs);

} // namespace dnn::driver

#endif // DNN_LIB_DRIVER_MLIRINPUT_H
