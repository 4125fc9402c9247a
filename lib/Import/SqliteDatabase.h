// Reads MIOpen's SQLite perf-db.

#ifndef DNN_LIB_IMPORT_SQLITEDATABASE_H
#define DNN_LIB_IMPORT_SQLITEDATABASE_H

#include "dnn/Import/Database.h"

namespace dnn::miopen {

bool isSqlite(const InputFile &file);

llvm::Error readSqlite(InputFile &file,
                       llvm::function_ref<void(DatabaseRecord &&)> visit);

} // namespace dnn::miopen

#endif // DNN_LIB_IMPORT_SQLITEDATABASE_H
