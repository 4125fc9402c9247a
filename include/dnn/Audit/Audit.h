// Finds what is wrong in a perf database or a find-db, or between two of them.

#ifndef DNN_AUDIT_AUDIT_H
#define DNN_AUDIT_AUDIT_H

#include "dnn/Support/LLVM.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

#include <string>
#include <vector>

namespace dnn::audit {

struct Finding {
  /// "file:line".
  std::string place;
  /// One word, such as "duplicate".
  StringRef kind;
  std::string detail;
};

struct CheckReport {
  size_t records = 0;
  std::vector<Finding> findings;
};

/// Checks one of our databases, or one of MIOpen's, record by record. Fails
/// only if the file cannot be read.
llvm::Expected<CheckReport> checkDatabase(StringRef path);

struct DiffReport {
  size_t oldRecords = 0, added = 0;
  /// Problems with a time in both files, and those that gained.
  size_t timed = 0, faster = 0;
  /// Of new time over old time.
  double geometricMean = 1;
  std::vector<Finding> lost, slower, unreadable;
};

/// Compares two files of one kind. A time counts as changed beyond `tolerance`,
/// a fraction. A measured record that became a modelled one is lost.
llvm::Expected<DiffReport> diffDatabases(StringRef oldPath, StringRef newPath,
                                         double tolerance);

} // namespace dnn::audit

#endif // DNN_AUDIT_AUDIT_H
