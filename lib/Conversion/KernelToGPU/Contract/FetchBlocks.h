// The shapes in which threads can copy a factor's tile.

#ifndef DNN_LIB_CONTRACT_FETCHBLOCKS_H
#define DNN_LIB_CONTRACT_FETCHBLOCKS_H

#include "Tiling.h"

namespace dnn::contract {

/// The rectangle of a tile that one thread copies at a time, and what that
/// costs the thread in every step.
struct FetchBlock {
  int rows = 1, depth = 1;
  /// Whether LDS holds the tile with depth contiguous.
  bool depthMajor = true;
  /// Whether neighbouring lanes take neighbouring rows rather than depths.
  bool lanesAlongRows = false;
  /// Elements in one LDS store.
  int storeWidth = 1;
  /// Whether every store is just one load, so that no register need hold it.
  bool direct = false;

  /// The bytes that come in loads of 1, 2, 4, 8 and 16 bytes.
  std::array<int, 5> bytesByWidth = {};
  int loads = 0, registers = 0, addressRegisters = 0;
  double instructions = 0;
  /// Cache lines that a wave's loads touch.
  double cacheLines = 0;
  /// Its share of the 32-byte sectors that the wave's loads touch.
  double sectorBytes = 0;

  int stores() const { return rows * depth / storeWidth; }
};

/// The blocks worth considering. They depend on the tiling's axes and depth,
/// not on its rows or columns.
SmallVector<FetchBlock> findFetchBlocks(const Tiling &tiling, Side side);

} // namespace dnn::contract

#endif // DNN_LIB_CONTRACT_FETCHBLOCKS_H
