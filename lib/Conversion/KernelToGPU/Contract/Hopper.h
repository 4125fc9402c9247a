// Hopper's asynchronous instructions, in terms of offsets into shared memory.

#ifndef DNN_LIB_CONTRACT_HOPPER_H
#define DNN_LIB_CONTRACT_HOPPER_H

#include "Plan.h"

namespace dnn::contract {

class Hopper {
public:
  explicit Hopper(KernelBuilder &b) : b(b) {}

  // Barriers in shared memory.
  void initBarrier(const Index &barrier, int arrivals);
  /// Makes new barriers visible to the copy engine and to the cluster.
  void publishBarriers(bool cluster);
  void syncCluster();
  /// Waits until the phase with this parity is over.
  void wait(const Index &barrier, const Index &parity);
  void arrive(const Index &barrier);
  /// At the same barrier of the cluster's workgroup `rank`.
  void arriveAt(const Index &barrier, const Index &rank);
  void arriveExpecting(const Index &barrier, int bytes);
  /// Arrives once this thread's copyAsync()s have landed.
  void arriveAfterCopies(const Index &barrier);

  // Copies.
  void prefetchMap(Value map);
  /// To every workgroup of the cluster if `sharers` is more than one.
  void loadBox(Value map, const TensorMap::Position &at,
               const Index &destination, const Index &barrier, int sharers);
  void storeBox(Value map, const TensorMap::Position &at, const Index &source);
  /// Ends a group of storeBox()es.
  void commitStores();
  /// Waits until at most `pending` groups have yet to be read.
  void awaitStores(int pending);
  void copyAsync(const Buffer &buffer, const Gather::Load &load,
                 const Index &destination);
  /// Orders ordinary accesses to shared memory before wgmma's and the copy
  /// engine's.
  void fenceAsync();
  /// Stores 8 by 8 matrices of 16-bit elements; each lane names one row.
  void storeMatrices(const Index &row, ValueRange words);

  // Warpgroups.
  void setRegisters(int count, int current);
  /// The accumulators of one wgmma.
  Value zeroSums(Type element, int columns);
  /// Of the part of a tile at `tileOffset` that starts at `row` and `depth`.
  Value descriptor(const TileLayout &layout, const Index &tileOffset,
                   const Index &row, int depth);
  void beginProducts();
  /// Null `sums` are zeros that need not be made.
  Value multiply(const Plan &plan, Value sums, Value rows, Value columns);
  void commitProducts();
  void awaitProducts(int pending);
  /// Waits for all products, and gives their elements.
  Values takeSums(ValueRange sums);

private:
  void instruction(StringRef text, StringRef constraints = "",
                   ValueRange operands = {});

  KernelBuilder &b;
  /// The address of shared memory, in units of 16 bytes.
  std::optional<Index> sharedUnits;
};

} // namespace dnn::contract

#endif // DNN_LIB_CONTRACT_HOPPER_H
