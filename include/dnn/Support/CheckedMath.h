// Products of sizes that may overflow.

#ifndef DNN_SUPPORT_CHECKEDMATH_H
#define DNN_SUPPORT_CHECKEDMATH_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/MathExtras.h"

#include <optional>

namespace dnn {

/// The product of `factors`, or nothing if it leaves int64_t.
inline std::optional<int64_t> checkedProduct(llvm::ArrayRef<int64_t> factors) {
  int64_t product = 1;
  for (int64_t factor : factors)
    if (llvm::MulOverflow(product, factor, product))
      return std::nullopt;
  return product;
}

} // namespace dnn

#endif // DNN_SUPPORT_CHECKEDMATH_H
