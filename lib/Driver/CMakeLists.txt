include(GNUInstallDirs)

dnn_add_library(DNNDriver
  SOURCES
    CacheCommand.cpp
    Command.cpp
    Compile.cpp
    CompileCommand.cpp
    CompileInOrder.cpp
    Console.cpp
    Device.cpp
    Execute.cpp
    Inputs.cpp
    Isolation.cpp
    KernelCache.cpp
    ListCommand.cpp
    Module.cpp
    OutputFile.cpp
    Report.cpp
    RunCommand.cpp
    TensorFiles.cpp
  LINK DNNImportIR DNNPipeline DNNReference DNNSelection dnnemu_headers dnnrt_host)
target_compile_definitions(DNNDriver PRIVATE
  DNN_VERSION="${PROJECT_VERSION}" DNN_INSTALL_LIBDIR="${CMAKE_INSTALL_LIBDIR}")

add_subdirectory(Tuning)
