// The names under which users of the importer know dnn/Support/InputFile.h.

#ifndef DNN_IMPORT_INPUTFILE_H
#define DNN_IMPORT_INPUTFILE_H

#include "dnn/Support/InputFile.h"

namespace dnn::miopen {
using dnn::InputFile;
using dnn::kMaxLineBytes;
} // namespace dnn::miopen

#endif // DNN_IMPORT_INPUTFILE_H
