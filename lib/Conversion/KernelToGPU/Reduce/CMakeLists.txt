target_sources(DNNKernelToGPU PRIVATE
  Combine.cpp Cost.cpp Form.cpp Lower.cpp Meeting.cpp Nest.cpp Schedule.cpp Space.cpp
  Transfers.cpp Widening.cpp Zeros.cpp)
