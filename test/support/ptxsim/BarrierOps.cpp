// Barriers of a block and of a cluster, and mbarriers.
#include "Machine.h"

namespace ptxsim {

/// The range of an mbarrier's counts.
constexpr int64_t maxCount = (1 << 20) - 1;

void Barrier::releaseIfFull(unsigned aliveWarps) {
  if (arrived && arrived >= (expected ? expected : aliveWarps))
    *this = {
        .generation = generation + 1, .lastVotes = votes, .lastVoters = voters};
}

void MBarrier::arrive(uint32_t count) {
  if (count > pending)
    fail(Status::LaunchFailed, count,
         " arrival(s) at an mbarrier whose phase lacks ", pending,
         " arrivals and ", bytes, " bytes");
  pending -= count;
  advance();
}

void MBarrier::expectBytes(int64_t count) {
  bytes += count;
  if (bytes > maxCount || bytes < -maxCount)
    fail(Status::LaunchFailed, "an mbarrier's count of ", bytes,
         " bytes is out of range");
  advance();
}

void MBarrier::advance() {
  if (pending || bytes)
    return;
  ++phase;
  pending = expected;
  awaited = false;
}

MBarrier &Block::mbarrier(uint32_t offset) {
  auto it = mbarriers.find(offset);
  if (it == mbarriers.end())
    fail(Status::LaunchFailed, "block ", rank,
         " of the cluster has no initialised mbarrier at shared offset ",
         int64_t(offset) - sharedStart);
  return it->second;
}

namespace {

Action decodeClusterBarrier(Statement &s) {
  bool waits = s.require({"arrive", "wait"});
  s.ignoreOrdering();
  s.convergeWarp();
  return [=](Warp &warp, Mask) {
    Cluster &cluster = *warp.block->cluster;
    if (waits != warp.clusterGeneration.has_value())
      fail(Status::LaunchFailed,
           "barrier.cluster.arrive and .wait must alternate");
    if (!waits) {
      warp.clusterGeneration = cluster.barrier.generation;
      ++cluster.barrier.arrived;
      cluster.barrier.releaseIfFull(cluster.aliveWarps);
    } else if (warp.clusterGeneration == cluster.barrier.generation) {
      warp.stall("the cluster's barrier");
    } else {
      warp.clusterGeneration.reset();
    }
  };
}

/// Returns the generation that the warp has joined.
uint64_t arrive(Warp &warp, Barrier &barrier, Reg count, Mask lanes) {
  uint32_t threads = count == noReg ? 0 : warp.uniform(count, lanes, 32);
  if (count != noReg && (!threads || threads % warpSize))
    fail(Status::IllegalInstruction, "a barrier's count of ", threads,
         " is no positive multiple of 32");
  auto inWarps = [&](unsigned expected) {
    return expected ? expected : warp.block->warps.size();
  };
  if (barrier.arrived &&
      inWarps(barrier.expected) != inWarps(threads / warpSize))
    fail(Status::LaunchFailed,
         "warps meet at one barrier with different thread counts");
  uint64_t generation = barrier.generation;
  barrier.expected = threads / warpSize;
  ++barrier.arrived;
  barrier.releaseIfFull(warp.block->aliveWarps);
  return generation;
}

Action decodeBlockBarrier(Statement &s) {
  s.take("cta");
  int mode = s.require({"sync", "arrive", "red"});
  s.convergeWarp();
  bool reduces = mode == 2;
  int reduction = reduces ? s.require({"popc", "and", "or"}) : 0;
  if (reduces)
    s.takeType();
  Reg id = s.reg(reduces), result = s.reg(0),
      vote = s.reg(s.operands.size() - 1);
  Reg count =
      s.operands.size() > (reduces ? 3 : 1) ? s.reg(reduces + 1) : noReg;
  return [=, negated = s.operands.back().negated](Warp &warp, Mask lanes) {
    uint64_t number = warp.uniform(id, lanes, 32);
    if (number >= warp.block->barriers.size())
      fail(Status::IllegalInstruction, "barrier ", number, " of 16");
    Barrier &barrier = warp.block->barriers[number];
    if (!warp.barrierGeneration) {
      if (reduces) {
        barrier.votes += __builtin_popcount(warp.test(vote, negated, lanes));
        barrier.voters += __builtin_popcount(lanes);
      }
      warp.barrierGeneration = arrive(warp, barrier, count, lanes);
    }
    if (mode != 1 && warp.barrierGeneration == barrier.generation)
      return warp.stall("the other warps");
    warp.barrierGeneration.reset();
    const uint32_t results[] = {barrier.lastVotes,
                                barrier.lastVotes == barrier.lastVoters,
                                barrier.lastVotes != 0};
    if (reduces)
      warp.forEach(lanes, [&] { warp.at(result) = results[reduction]; });
  };
}

MBarrier &findMBarrier(Warp &warp, Address address) {
  auto [block, offset] = warp.locateShared(address, 8);
  return block->mbarrier(offset);
}

Action decodeInit(Statement &s, Address address) {
  return [=, count = s.reg(1)](Warp &warp, Mask lanes) {
    warp.forEach(lanes, [&] {
      auto [block, offset] = warp.locateShared(address, 8);
      block->shared.checkRange(offset, 8);
      uint32_t expected = warp.at(count);
      if (expected < 1 || expected > maxCount)
        fail(Status::IllegalInstruction, "an mbarrier cannot expect ", expected,
             " arrivals");
      block->mbarriers[offset] = {expected, expected};
    });
  };
}

Action decodeArrive(Statement &s, Address address) {
  bool expectsBytes = s.take("expect_tx");
  Reg state = s.reg(0),
      amount = expectsBytes || s.operands.size() > 2 ? s.reg(2) : noReg;
  return [=](Warp &warp, Mask lanes) {
    warp.forEach(lanes, [&] {
      MBarrier &barrier = findMBarrier(warp, address);
      uint32_t value = amount == noReg ? 1 : warp.at(amount);
      warp.at(state) = barrier.phase;
      if (expectsBytes)
        barrier.expectBytes(value);
      barrier.arrive(expectsBytes ? 1 : value);
    });
  };
}

Action decodeWait(Statement &s, Address address) {
  // An arrival's state is its phase, so both forms compare parities.
  s.take("parity");
  return [=, done = s.reg(0), phase = s.reg(2)](Warp &warp, Mask lanes) {
    Mask passed = 0;
    warp.forEach(lanes, [&] {
      if (warp.locateShared(address, 8).block != warp.block)
        fail(Status::IllegalInstruction, "wait on another block's mbarrier");
      passed |= Mask((findMBarrier(warp, address).phase ^ warp.at(phase)) & 1)
                << warp.lane;
    });
    // A few failures may be a look ahead; more are a loop, which sleeps.
    if (!passed && warp.failedWaits >= 3) {
      warp.forEach(lanes, [&] { findMBarrier(warp, address).awaited = true; });
      return warp.stall("an mbarrier");
    }
    warp.failedWaits = passed ? 0 : warp.failedWaits + 1;
    warp.forEach(lanes, [&] { warp.at(done) = passed >> warp.lane; });
  };
}

Action decodeMBarrier(Statement &s) {
  s.ignoreOrdering();
  s.require({"b64"});
  Space space = s.takeSpace();
  if (s.take("init"))
    return decodeInit(s, {s, 0, space});
  if (s.take("arrive"))
    return decodeArrive(s, {s, 1, space});
  if (s.takeOneOf({"try_wait", "test_wait"}) >= 0)
    return decodeWait(s, {s, 1, space});
  Address address(s, 0, space);
  if (s.take("inval"))
    return [=](Warp &warp, Mask lanes) {
      warp.forEach(lanes, [&] {
        auto [block, offset] = warp.locateShared(address, 8);
        block->mbarriers.erase(offset);
      });
    };
  int64_t sign = s.require({"expect_tx", "complete_tx"}) ? -1 : 1;
  return [=, bytes = s.reg(1)](Warp &warp, Mask lanes) {
    warp.forEach(lanes, [&] {
      findMBarrier(warp, address).expectBytes(sign * uint32_t(warp.at(bytes)));
    });
  };
}

} // namespace

Action decodeBarrier(Statement &s) {
  if (s.name == "mbarrier")
    return decodeMBarrier(s);
  if (s.name != "bar" && s.name != "barrier")
    return {};
  if (s.take("cluster"))
    return decodeClusterBarrier(s);
  if (!s.take("warp"))
    return decodeBlockBarrier(s);
  s.require({"sync"});
  s.instruction.members = s.reg(0);
  return doNothing();
}

} // namespace ptxsim
