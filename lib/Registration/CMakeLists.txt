dnn_add_library(DNNRegistration
  SOURCES Registration.cpp
  LINK
    DNNToKernel
    DNNTransforms
)
