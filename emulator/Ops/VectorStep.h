// One lane operation with its operands: fetch, compute, write back.

#ifndef DNNEMU_OPS_VECTORSTEP_H
#define DNNEMU_OPS_VECTORSTEP_H

#include "Machine/Wave.h"
#include "Ops/LaneOps.h"

#include <array>
#include <optional>

namespace dnn::emu {

class Syntax;

/// Some bits of a register.
struct Field {
  uint8_t shift = 0, bits = 32;
  bool signExtend = false;

  bool isWhole() const { return bits == 32; }
};

/// DPP: the first source comes from another lane.
struct LaneShuffle {
  /// Nothing if the instruction has no DPP modifiers.
  static std::optional<LaneShuffle> decode(Syntax &syntax);

  std::array<int16_t, 64> from; ///< -1: no such lane
  uint64_t writable;            ///< by row_mask and bank_mask
  bool missingIsZero;           ///< else that lane is not written
  bool readsInactive;
};

struct LaneSource {
  /// A constant's value is its bits as `type`.
  Operand operand;
  LaneType type = LaneType::None;
  Field field;
  /// A dot product's op_sel: which half of the register each half comes from.
  uint8_t halves = 0b10;
  bool widensHalf = false; ///< v_fma_mix: an f16 where an f32 is computed
  u32 clearBits = 0, flipBits = 0; ///< |x| and -x, on the top dword
  /// If set, these values replace the operand.
  const u32 *table = nullptr;
  /// Whether none of the above changes the operand.
  bool isPlain = false;
};

struct VectorStep {
  struct Result {
    alignas(64) u32 values[3 * 64];
    uint64_t lanes;
  };

  /// Call once all fields are set.
  void finish();
  /// Separate, since the two steps of a packed or dual instruction both read
  /// before either writes.
  void compute(const Wave &wave, Result &result) const;
  void commit(Wave &wave, Result &result) const;

  const LaneOp *op = nullptr;
  LaneSource sources[4];
  std::optional<LaneShuffle> shuffle;

  /// A scalar target takes the first lane's result, whatever EXEC is.
  Operand target;
  Field targetField;
  bool keepsOtherBits = false;
  bool narrowsToHalf = false; ///< v_fma_mixlo, v_fma_mixhi
  bool clamps = false;
  float scale = 1;
  /// The scalar registers that take the flags, or -1.
  int flagRegister = -1;
  bool flagsToExec = false;
};

inline bool isWide(LaneType type) {
  return type == LaneType::U64 || type == LaneType::I64 ||
         type == LaneType::F64;
}
inline bool isNarrow(LaneType type) {
  return type == LaneType::I16 || type == LaneType::F16 ||
         type == LaneType::BF16;
}

/// The bits that a constant has as an operand of `type`.
u64 constantBits(const Operand &constant, LaneType type);

} // namespace dnn::emu

#endif // DNNEMU_OPS_VECTORSTEP_H
