// The kernel builder for Hopper, with its asynchronous instructions, in terms
// of offsets into shared memory.

#ifndef DNN_LIB_CONVERSION_KERNELTOGPU_HOPPER_HOPPERBUILDER_H
#define DNN_LIB_CONVERSION_KERNELTOGPU_HOPPER_HOPPERBUILDER_H

#include "../Builder/KernelBuilder.h"
#include "dnn/Analysis/Coalesce.h"
#include "dnn/Schedule/Contract/Schedule.h"

namespace dnn::contract {

class HopperBuilder : public KernelBuilder {
public:
  HopperBuilder(const KernelSite &site, int threads);

  void barrier() override;
  void waveBarrier() override;
  /// A kernel waits for its predecessor at its start. This moves the wait here,
  /// past set-up that touches no global memory.
  void awaitInputsHere();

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
  /// Makes the map on the host and passes it to the kernel.
  Value bindTensorMap(const TensorMap &map, Value buffer);
  void prefetchMap(Value map);
  /// To every workgroup of the cluster if `sharers` is more than one.
  void loadBox(Value map, const TensorMap::Position &at,
               const Index &destination, const Index &barrier, int sharers);
  void storeBox(Value map, const TensorMap::Position &at, const Index &source);
  /// Ends a group of storeBox()es.
  void commitStores();
  /// Waits until at most `pending` groups have yet to be read.
  void awaitStores(int pending);
  void copyAsync(const Buffer &buffer, const Coalescer::Load &load,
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
  /// Of the part of a tile at `tileOffset` that starts at `row` and `k`.
  Value descriptor(const TileLayout &layout, const Index &tileOffset,
                   const Index &row, int k, int64_t panelDistance);
  void beginProducts();
  /// Null `sums` are zeros that need not be made.
  Value multiply(const Schedule &schedule, Value sums, Value rows,
                 Value columns);
  void commitProducts();
  void awaitProducts(int pending);
  /// Waits for all products, and gives their elements.
  Values takeSums(ValueRange sums);

private:
  Value loadBits(const Buffer &buffer, const Index &offset, Type bits,
                 const Predicate &valid) override;
  void storeBits(const Buffer &buffer, const Index &offset, Value bits,
                 const Predicate &valid) override;
  Value shuffleWord(Value word, int mask) override;
  Value makeUniform(Value word) override;
  Value readId(Id which) override;
  void instruction(StringRef text, StringRef constraints = "",
                   ValueRange operands = {});

  Operation *inputWait = nullptr;
  /// The address of shared memory, in units of 16 bytes.
  std::optional<Index> sharedUnits;
};

} // namespace dnn::contract

#endif // DNN_LIB_CONVERSION_KERNELTOGPU_HOPPER_HOPPERBUILDER_H
