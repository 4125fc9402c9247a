// Tracks loads in flight and finds uses that come too early.

#include "Machine/WaitCounters.h"
#include "Machine/Fault.h"

#include <algorithm>
#include <bit>

namespace dnn::emu {

void WaitCounters::reset(const Chip &chip, Lds &workgroupLds) {
  lds = &workgroupLds;
  splitCounters = chip.family == Family::Rdna4;
  inFlight = {};
  for (Ring &ring : rings) {
    ring.first = ring.size = 0;
    ring.limit = 63;
    ring.results = {};
  }
  if (!chip.isRdna())
    rings[LocalMemory].limit = 15;
}

WaitCounters::Entry &
WaitCounters::issue(Queue queue, const CountedInstruction &instruction) {
  Ring &ring = rings[queue];
  if (ring.size == ring.limit) {
    if (queue == ScalarMemory)
      --ring.size; // Its registers stay in `results`; only the text is lost.
    else
      wait(queue, ring.limit - 1);
  }
  Entry &entry = ring.at(ring.size++);
  entry.instruction = &instruction;
  entry.accessCount = 0;
  ring.results.add(instruction.resultSet);
  inFlight.add(instruction.resultSet);
  return entry;
}

void WaitCounters::wait(Queue queue, unsigned count) {
  Ring &ring = rings[queue];
  if (ring.size <= count || (queue == ScalarMemory && count != 0))
    return;
  for (; ring.size > count; ++ring.first, --ring.size)
    if (queue == VectorMemory && ring.at(0).accessCount)
      lds->finishDirectLoad(ring.at(0).accesses[0]);
  if (count == 0)
    ring.first = 0; // Keeps the entries in use in the host's cache.
  RegisterSet results;
  for (unsigned i = 0; i < ring.size; ++i)
    results.add(ring.at(i).instruction->resultSet);
  ring.results = results;
  for (const Ring &other : rings)
    results.add(other.results);
  inFlight = results;
}

void WaitCounters::carryOverBarrier() {
  const Ring &ring = rings[LocalMemory];
  for (unsigned i = 0; i < ring.size; ++i)
    for (unsigned j = 0; j < ring.at(i).accessCount; ++j)
      lds->carryOver(ring.at(i).accesses[j]);
}

static bool overlap(const Operand &a, const Operand &b) {
  bool otherHalf = a.part != Operand::Part::Whole &&
                   b.part != Operand::Part::Whole && a.part != b.part;
  return a.kind == b.kind && a.reg < b.reg + b.count &&
         b.reg < a.reg + a.count && !otherHalf;
}

void WaitCounters::checkOperands(const Instruction &instruction,
                                 uint64_t exec) const {
  static constexpr const char *names[2][QueueCount] = {
      {"vmcnt", "lgkmcnt", "lgkmcnt"}, {"loadcnt", "dscnt", "kmcnt"}};
  for (unsigned queue = 0; queue < QueueCount; ++queue) {
    const Ring &ring = rings[queue];
    for (unsigned later = 0; later < ring.size; ++later) {
      const CountedInstruction &load =
          *ring.at(ring.size - 1 - later).instruction;
      for (const Operand &operand : instruction.usedOperands) {
        if (!overlap(operand, load.result))
          continue;
        unsigned reg = std::max(operand.reg, load.result.reg);
        char file = operand.isScalar() ? 's' : reg >= firstAgpr ? 'a' : 'v';
        throw Fault{
            Status::LaunchFailure,
            formatted("use of a load's result before its wait count allows: "
                      "%c%u, from `%s`, needs %s(%u)",
                      file, reg % firstAgpr, load.text.c_str(),
                      names[splitCounters][queue],
                      queue == ScalarMemory ? 0 : later),
            exec ? std::countr_zero(exec) : -1};
      }
    }
  }
}

} // namespace dnn::emu
