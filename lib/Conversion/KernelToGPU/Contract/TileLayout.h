// Where a tile's elements lie in LDS.

#ifndef DNN_LIB_CONTRACT_TILELAYOUT_H
#define DNN_LIB_CONTRACT_TILELAYOUT_H

#include "dnn/Codegen/Index.h"

#include <algorithm>

namespace dnn::contract {

/// A tile is a stack of lines: its rows if it is depth-major, else its depths.
/// Lines are cut into panels, and within a panel the 16-byte chunks of a line
/// are permuted by an XOR with a key made from the line's number. Lanes that
/// read the same chunk of neighbouring lines then hit different banks. With 128
/// bytes of banks and no twist, these are the swizzles of wgmma and TMA.
struct TileLayout {
  /// What else goes into the key, for lanes whose lines are not neighbours.
  enum class Twist {
    None,
    /// For lanes that are up to 8 lines apart.
    Eights,
    /// For lanes that alternate between lines i and i + 8.
    Halves,
  };

  bool depthMajor = true;
  int lines = 0, lineBytes = 0, elementBytes = 0;
  int panelBytes = 0, bankBytes = 128;
  /// Lines that no power of two divides well are padded, not swizzled.
  int paddingBytes = 0;
  Twist twist = Twist::None;

  int panels() const { return lineBytes / panelBytes; }
  int panelStride() const { return lines * (panelBytes + paddingBytes); }
  int bytes() const { return panels() * panelStride(); }

  Index key(const Index &line) const {
    if (paddingBytes)
      return 0;
    int chunks = panelBytes / 16;
    Index plain = line / std::max(bankBytes / panelBytes, 1) % chunks;
    if (twist == Twist::Halves)
      return plain ^ line / 8 % 2 * (chunks / 2);
    if (twist == Twist::Eights)
      return plain ^ line / (bankBytes / 16) % chunks;
    return plain;
  }

  /// In bytes.
  Index offset(const Index &row, const Index &depth) const {
    const Index &line = depthMajor ? row : depth;
    Index byte = (depthMajor ? depth : row) * elementBytes,
          within = byte % panelBytes;
    return byte / panelBytes * panelStride() +
           line * (panelBytes + paddingBytes) + (within / 16 ^ key(line)) * 16 +
           within % 16;
  }
};

} // namespace dnn::contract

#endif // DNN_LIB_CONTRACT_TILELAYOUT_H
