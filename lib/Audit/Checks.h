// The checks of each kind of database.

#ifndef DNN_LIB_AUDIT_CHECKS_H
#define DNN_LIB_AUDIT_CHECKS_H

#include "dnn/Audit/Audit.h"
#include "dnn/Tuning/Record.h"

namespace dnn::audit {

llvm::Expected<RecordList> readRecords(StringRef path);
/// Whether the file is one of MIOpen's, and not one of ours.
bool isMIOpenDatabase(StringRef path);
/// From a message of the form "place: cause".
Finding describeMalformed(StringRef path, StringRef message);

llvm::Expected<CheckReport> checkFindDb(StringRef path);

} // namespace dnn::audit

#endif // DNN_LIB_AUDIT_CHECKS_H
