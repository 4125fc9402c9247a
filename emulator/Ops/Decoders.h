// One decoder for each group of instructions. A decoder returns null for a
// mnemonic that is not its own, and throws Unsupported for a form that it
// lacks.

#ifndef DNNEMU_OPS_DECODERS_H
#define DNNEMU_OPS_DECODERS_H

#include "Machine/Wave.h"
#include "Ops/Syntax.h"

#include <memory>

namespace dnn::emu {

using Decoded = std::unique_ptr<Instruction>;

Decoded decodeControl(Syntax &syntax);
Decoded decodeCrossLane(Syntax &syntax);
Decoded decodeDual(Syntax &first, Syntax &second);
Decoded decodeLds(Syntax &syntax);
Decoded decodeMatrix(Syntax &syntax);
Decoded decodeScalarAlu(Syntax &syntax);
Decoded decodeScalarMemory(Syntax &syntax);
Decoded decodeVectorAlu(Syntax &syntax);
Decoded decodeVectorMemory(Syntax &syntax);

/// An instruction whose behaviour is `f(wave)`.
template <typename F>
Decoded makeInstruction(F f) {
  struct Simple : Instruction {
    explicit Simple(F f) : f(std::move(f)) {}
    void run(Wave &wave) const override { f(wave); }
    F f;
  };
  return std::make_unique<Simple>(std::move(f));
}

/// Makes the first operand the load's result. Loads of one queue land in order,
/// so the result does not count as a use: the operand leaves the syntax.
inline void takeResult(CountedInstruction &load, Syntax &syntax) {
  load.result = syntax.vector(0);
  load.resultSet.add(load.result);
  syntax.operands.erase(syntax.operands.begin());
}

} // namespace dnn::emu

#endif // DNNEMU_OPS_DECODERS_H
