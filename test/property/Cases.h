// The families of random functions.

#ifndef DNN_TEST_PROPERTY_CASES_H
#define DNN_TEST_PROPERTY_CASES_H

#include "Writer.h"

#include "dnn/Target/Target.h"

namespace dnn::property {

struct Family {
  const char *name;
  void (*write)(Writer &, const Target &);
};

llvm::ArrayRef<Family> getFamilies();

} // namespace dnn::property

#endif // DNN_TEST_PROPERTY_CASES_H
