// Branches, exchanges within a warp, fences and register reallocation.
#include "Machine.h"

#include <algorithm>

namespace ptxsim {
namespace {

Action decodeIndexedBranch(Statement &s) {
  s.require({"idx"});
  s.take("uni");
  return [index = s.reg(0), targets = s.operand(1, Operand::Label).targets](
             Warp &warp, Mask lanes) {
    warp.forEach(lanes, [&] {
      uint32_t choice = warp.at(index);
      if (choice >= targets.size())
        fail(Status::IllegalInstruction, "branch to entry ", choice, " of ",
             targets.size());
      warp.jump(Mask(1) << warp.lane, targets[choice]);
    });
  };
}

/// Has the lanes named by the last operand meet here.
Reg takeMembers(Statement &s) {
  s.require({"sync"});
  return s.instruction.members = s.reg(s.operands.size() - 1);
}

Action decodeShuffle(Statement &s) {
  enum Mode { Up, Down, Butterfly, Index };
  takeMembers(s);
  s.require({"b32"});
  int mode = s.require({"up", "down", "bfly", "idx"});
  Reg d = s.reg(0), p = s.operand(0).second, a = s.reg(1), b = s.reg(2),
      c = s.reg(3);
  return [=](Warp &warp, Mask lanes) {
    uint64_t values[warpSize];
    std::copy_n(warp.row(a), warpSize, values);
    warp.forEach(lanes, [&] {
      int lane = warp.lane, delta = warp.at(b) & 31,
          segment = (warp.at(c) >> 8) & 31;
      int bound = (lane & segment) | (warp.at(c) & 31 & ~segment);
      int source = mode == Up          ? lane - delta
                   : mode == Down      ? lane + delta
                   : mode == Butterfly ? lane ^ delta
                                       : (lane & segment) | (delta & ~segment);
      bool valid = mode == Up ? source >= bound : source <= bound;
      source = valid ? source : lane;
      // What a lane that takes no part supplies is undefined.
      warp.at(d) = (lanes >> source) & 1 ? values[source] : ~uint64_t(0);
      if (p != noReg)
        warp.at(p) = valid;
    });
  };
}

Action decodeVote(Statement &s) {
  Reg members = takeMembers(s), d = s.reg(0), a = s.reg(1);
  int mode = s.require({"ballot", "all", "any", "uni"});
  s.takeType();
  return [=, negated = s.operand(1).negated](Warp &warp, Mask lanes) {
    Mask ayes = warp.test(a, negated, lanes);
    warp.forEach(lanes, [&] {
      Mask voters = warp.at(members) & lanes, mine = ayes & voters;
      const Mask results[] = {mine, mine == voters, mine != 0,
                              mine == voters || mine == 0};
      warp.at(d) = results[mode];
    });
  };
}

Action decodeWarpReduction(Statement &s) {
  Reg members = takeMembers(s), d = s.reg(0), a = s.reg(1);
  int mode = s.require({"add", "min", "max", "and", "or", "xor"});
  Type type = s.takeType();
  if (type.isFloat())
    s.reject("sm_90 reduces only integers");
  return [=](Warp &warp, Mask lanes) {
    uint64_t values[warpSize];
    std::copy_n(warp.row(a), warpSize, values);
    warp.forEach(lanes, [&] {
      Mask rest = (warp.at(members) & lanes) & ~(Mask(1) << warp.lane);
      int64_t x = type.extend(values[warp.lane]);
      for (; rest; rest &= rest - 1) {
        int64_t y = type.extend(values[__builtin_ctz(rest)]);
        const int64_t results[] = {x + y, std::min(x, y), std::max(x, y),
                                   x & y, x | y,          x ^ y};
        x = results[mode];
      }
      warp.at(d) = x;
    });
  };
}

Action decodeElect(Statement &s) {
  Reg members = takeMembers(s), d = s.reg(0), p = s.operand(0).second;
  if (p == noReg)
    s.reject("expected d|p");
  return [=](Warp &warp, Mask lanes) {
    warp.forEach(lanes, [&] {
      unsigned leader =
          __builtin_ctz((warp.at(members) & lanes) | Mask(1) << warp.lane);
      warp.at(d) = leader;
      warp.at(p) = leader == warp.lane;
    });
  };
}

Action decodeFence(Statement &s) {
  s.ignoreOrdering();
  s.take("mbarrier_init");
  if (!s.take("proxy"))
    return doNothing();
  s.require({"async"});
  if (s.takeSpace() == Space::Global)
    return doNothing();
  // The writer may fence before a barrier or the reader after it, so any
  // thread's fence counts.
  return [](Warp &warp, Mask) { warp.block->shared.fenceProxy(); };
}

/// The most registers a thread that ptxas can have given the kernel.
uint32_t registersAtEntry(const Kernel &kernel) {
  if (kernel.maxRegisters)
    return alignUp(kernel.maxRegisters, 8);
  uint64_t threads =
      std::max(volume(kernel.requiredBlock), volume(kernel.maxBlock));
  if (!threads)
    fail(Status::IllegalInstruction,
         "setmaxnreg needs .maxnreg, .maxntid or .reqntid on its kernel");
  return std::min<uint64_t>(
      registersPerSm / (alignUp(threads, 128) * kernel.minBlocksPerSm) / 8 * 8,
      256);
}

Action decodeSetMaxRegisters(Statement &s) {
  s.convergeWarp();
  bool lowers = s.require({"inc", "dec"});
  s.require({"u32"});
  int64_t wanted = s.literal(0);
  if (wanted < 24 || wanted > 256 || wanted % 8)
    s.reject("the count must be a multiple of 8 from 24 to 256");
  return [=](Warp &warp, Mask) {
    Block &block = *warp.block;
    int64_t held = warp.registerBudget
                       ? warp.registerBudget
                       : registersAtEntry(*block.cluster->launch.kernel);
    if (lowers ? wanted > held : wanted < held)
      fail(Status::IllegalInstruction, "setmaxnreg cannot ",
           lowers ? "lower " : "raise ", held, " registers to ", wanted);
    if (wanted - held > block.freeRegisters)
      return warp.stall("registers that no other warp gives up");
    block.freeRegisters -= wanted - held;
    warp.registerBudget = wanted;
  };
}

} // namespace

Action decodeControl(Statement &s) {
  const std::string &name = s.name;
  if (name == "bra") {
    s.take("uni");
    return [pc = s.operand(0, Operand::Label).value](Warp &warp, Mask lanes) {
      warp.jump(lanes, pc);
    };
  }
  if (name == "brx")
    return decodeIndexedBranch(s);
  if (name == "ret" || name == "exit")
    return [](Warp &warp, Mask lanes) { warp.exit(lanes); };
  if (name == "trap")
    return [](Warp &, Mask) { fail(Status::LaunchFailed, "trap"); };
  if (name == "shfl")
    return decodeShuffle(s);
  if (name == "vote")
    return decodeVote(s);
  if (name == "redux")
    return decodeWarpReduction(s);
  if (name == "elect")
    return decodeElect(s);
  if (name == "activemask" && s.take("b32"))
    return [d = s.reg(0)](Warp &warp, Mask lanes) {
      warp.forEach(lanes, [&] { warp.at(d) = lanes; });
    };
  if (name == "fence" || name == "membar")
    return decodeFence(s);
  if (name == "setmaxnreg")
    return decodeSetMaxRegisters(s);
  if (name == "griddepcontrol") {
    if (s.require({"wait", "launch_dependents"}) == 1)
      return doNothing();
    return [](Warp &warp, Mask) { warp.block->previousGridDone = true; };
  }
  if (name == "prefetch" || name == "nanosleep" || name == "createpolicy") {
    s.modifiers.clear();
    return doNothing();
  }
  return {};
}

} // namespace ptxsim
