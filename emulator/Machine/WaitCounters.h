// The memory operations that a wave has issued and not yet waited for.

#ifndef DNNEMU_MACHINE_WAITCOUNTERS_H
#define DNNEMU_MACHINE_WAITCOUNTERS_H

#include "Machine/Chip.h"
#include "Machine/Instruction.h"
#include "Machine/Lds.h"

namespace dnn::emu {

/// An instruction that a wait counter counts.
struct CountedInstruction : Instruction {
  /// What it loads into, if anything.
  Operand result;
  RegisterSet resultSet;
};

/// The emulator moves data at once. What it tracks is whether hardware would be
/// sure to have done so: a result stays in flight until a wait covers it.
class WaitCounters {
public:
  enum Queue {
    VectorMemory, ///< vmcnt, loadcnt; in order. Stores count here before gfx10.
    LocalMemory,  ///< lgkmcnt, dscnt; in order
    ScalarMemory, ///< lgkmcnt, kmcnt; in any order, so only a wait for 0 helps
    QueueCount
  };

  struct Entry {
    const CountedInstruction *instruction;
    unsigned accessCount;
    LdsAccess accesses[2];
  };

  void reset(const Chip &chip, Lds &lds);
  /// The caller fills in the LDS accesses, if there are any.
  Entry &issue(Queue queue, const CountedInstruction &instruction);
  /// Waits until at most `count` operations of the queue are left.
  void wait(Queue queue, unsigned count);
  /// Tells the LDS of the accesses that are still in flight after a barrier.
  void carryOverBarrier();

  /// Throws if `instruction` touches a register that a load has in flight.
  void check(const Instruction &instruction, uint64_t exec) const {
    if (inFlight.intersects(instruction.uses)) [[unlikely]]
      checkOperands(instruction, exec);
  }

private:
  void checkOperands(const Instruction &instruction, uint64_t exec) const;

  struct Ring {
    static constexpr unsigned capacity = 64;
    Entry &at(unsigned i) { return entries[(first + i) % capacity]; }
    const Entry &at(unsigned i) const {
      return entries[(first + i) % capacity];
    }

    unsigned first = 0, size = 0;
    /// The counter's largest value; a wave stalls rather than pass it.
    unsigned limit = 0;
    RegisterSet results;
    Entry entries[capacity];
  };

  RegisterSet inFlight;
  Lds *lds = nullptr;
  bool splitCounters = false;
  Ring rings[QueueCount];
};

} // namespace dnn::emu

#endif // DNNEMU_MACHINE_WAITCOUNTERS_H
