// Catches MLIR's diagnostics as text.

#ifndef DNN_LIB_DRIVER_FIRSTERROR_H
#define DNN_LIB_DRIVER_FIRSTERROR_H

#include "dnn/Support/LLVM.h"
#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Diagnostics.h"

namespace dnn::driver {

/// "file:line", perhaps with ":column"; empty if `location` names no file.
inline std::string getPlace(Location location, bool withColumn) {
  auto file = location->findInstanceOf<FileLineColLoc>();
  if (!file)
    return "";
  std::string place =
      file.getFilename().str() + ":" + std::to_string(file.getLine());
  return withColumn ? place + ":" + std::to_string(file.getColumn()) : place;
}

/// Keeps the first error that a context reports.
class FirstError : public ScopedDiagnosticHandler {
public:
  explicit FirstError(MLIRContext &context)
      : ScopedDiagnosticHandler(&context) {
    context.printOpOnDiagnostic(false);
    setHandler([this](Diagnostic &diagnostic) {
      if (message.empty() &&
          diagnostic.getSeverity() == DiagnosticSeverity::Error) {
        place = getPlace(diagnostic.getLocation(), true);
        message = diagnostic.str();
      }
    });
  }

  std::string place, message;
};

} // namespace dnn::driver

#endif // DNN_LIB_DRIVER_FIRSTERROR_H
