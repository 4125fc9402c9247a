// Turns finished sums into stored outputs.

#ifndef DNN_LIB_CONTRACT_EPILOGUE_H
#define DNN_LIB_CONTRACT_EPILOGUE_H

#include "Gather.h"
#include "Tiling.h"

namespace dnn::contract {

/// Neighbouring columns of one row of a tile, held by one lane.
struct Fragment {
  Index row, column;
  /// One vector: the sums, or after compute() one for each output.
  Values values;
};

class Epilogue {
public:
  Epilogue(KernelBuilder &b, const Tile &tile);

  /// Issues the loads that compute() will need for such a fragment.
  void prefetch(const Index &row, const Index &column, int width);
  /// Runs the epilogue's region. All its loads are issued before the first use.
  void compute(MutableArrayRef<Fragment> fragments);
  void store(ArrayRef<Fragment> fragments);

  /// How many columns the first output takes in one store, at most `most`.
  static int storeWidth(const Tiling &tiling, int most);
  /// Whether every input is the same along the rows or along the columns.
  static bool readsLittle(const Contraction &c);

private:
  void storeTo(Value output, const Fragment &fragment);
  std::pair<Gather, Values> load(size_t input, const Index &row,
                                 const Index &column, int width);

  KernelBuilder &b;
  const Tile &tile;
  kernel::ContractOp op;
  using LoadKey = decltype(Gather::Load().key());
  /// For each input: a bias is loaded once for all rows.
  SmallVector<std::map<LoadKey, Value>> loaded;
};

} // namespace dnn::contract

#endif // DNN_LIB_CONTRACT_EPILOGUE_H
