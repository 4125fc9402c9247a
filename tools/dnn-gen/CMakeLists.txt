add_executable(dnn-gen dnn-gen.cpp)
target_link_libraries(dnn-gen PRIVATE DNNDriver DNNTuningCommands)
# The kernel cache tells builds apart by this id.
target_link_options(dnn-gen PRIVATE LINKER:--build-id)
