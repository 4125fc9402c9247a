# A tool that carries LLVM inside should need no other library either.
if(DNN_STATIC_LLVM)
  find_library(DNN_BZ2_LIBRARY libbz2.a REQUIRED)
  find_library(DNN_IMPORT_SQLITE_LIBRARY libsqlite3.a REQUIRED)
else()
  find_library(DNN_BZ2_LIBRARY bz2 REQUIRED)
  find_library(DNN_IMPORT_SQLITE_LIBRARY sqlite3 REQUIRED)
endif()

dnn_add_library(DNNImport
  SOURCES
    CanonicalText.cpp
    ConvLine.cpp
    Database.cpp
    DatabaseKey.cpp
    DriverLine.cpp
    InputFile.cpp
    LineFlags.cpp
    LogLine.cpp
    OtherLines.cpp
    PoolLine.cpp
    Problem.cpp
    ProblemSet.cpp
    SqliteDatabase.cpp
    Validate.cpp
  LINK DNNSupport ${DNN_BZ2_LIBRARY} ${DNN_IMPORT_SQLITE_LIBRARY})

dnn_add_library(DNNImportIR SOURCES BuildModule.cpp LINK DNNImport DNNDialect)
