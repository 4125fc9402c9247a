// The state of a running cluster: its blocks, their warps, and what is in
// flight.
#pragma once

#include "Memory.h"
#include "Program.h"
#include "Statement.h"

#include <deque>

namespace ptxsim {

struct Block;
struct Cluster;

/// A block's shared memory without and with the opt-in, on an H100.
constexpr uint32_t defaultSharedLimit = 48 * 1024, sharedLimit = 227 * 1024;
constexpr uint32_t registersPerSm = 65536;
/// A shared address holds its block's rank in the cluster above this bit.
constexpr unsigned rankShift = 24;

/// Where a state space lies among generic addresses.
constexpr uint64_t windowOf(Space space) {
  if (space == Space::SharedCluster)
    space = Space::Shared;
  return space == Space::Global ? 0 : uint64_t(space) << 60;
}

/// The XOR that wgmma and TMA apply to a shared address, for rows of 16 (no
/// swizzle), 32, 64 or 128 bytes.
constexpr uint32_t swizzle(uint32_t address, uint32_t rowBytes) {
  return address ^ ((address >> 3) & (rowBytes - 16));
}

struct Launch {
  const Kernel *kernel;
  Dim3 grid, block, cluster;
  uint32_t dynamicSharedBytes;
  std::vector<uint8_t> parameters;
  /// Programmatic dependent launch: it may start before the previous one ends.
  bool overlapsPrevious;
  /// How many warp instructions a cluster may take before it counts as hung.
  uint64_t stepLimit;
};

inline Dim3 clustersInGrid(const Launch &launch) {
  return {launch.grid[0] / launch.cluster[0],
          launch.grid[1] / launch.cluster[1],
          launch.grid[2] / launch.cluster[2]};
}

/// Runs all clusters in order. Throws an Error at the first fault.
void execute(const Launch &launch, GlobalMemory &memory);

std::optional<unsigned> findSpecialRegister(std::string_view name);
uint32_t readSpecialRegister(unsigned special, const Warp &warp, unsigned lane);

/// A memory operand.
struct Address {
  Address(const Statement &s, size_t index, Space space)
      : base(s.operand(index, Operand::Address).reg),
        offset(s.operand(index).value), space(space) {}
  Reg base;
  int64_t offset;
  Space space;
};

struct SharedLocation {
  Block *block;
  uint32_t offset;
};

/// One cp.async instruction: its data is read at once and lands later.
struct LaneCopies {
  Mask pending;
  uint32_t bytes;
  uint64_t serial;
  uint32_t offset[warpSize], group[warpSize];
  uint8_t data[warpSize][16];
};

/// One bulk copy from shared to global memory.
struct BulkStore {
  struct Piece {
    uint8_t *to;
    uint32_t bytes;
    uint8_t data[SharedMemory::chunkBytes];
  };
  unsigned lane;
  uint32_t group;
  SharedMemory::Pins pins;
  std::vector<Piece> pieces;
};

/// What a warp has issued and not yet waited for, and its place in barriers.
struct WarpProgress {
  std::deque<LaneCopies> copies;
  uint64_t copiesIssued = 0;
  uint32_t copyGroups[warpSize] = {}, bulkGroups[warpSize] = {};
  std::vector<BulkStore> bulkStores;

  /// The chunks of each committed wgmma group in flight, and of the open one.
  std::deque<SharedMemory::Pins> wgmmaGroups;
  SharedMemory::Pins openWgmmaGroup;
  uint32_t wgmmaCommitted = 0, wgmmaRetired = 0;
  bool wgmmaFenced = false;
  /// For each register, the wgmma group (from 1) that makes its value.
  std::vector<uint32_t> producer;

  /// The generation of the barrier at which it has arrived and now waits.
  std::optional<uint64_t> barrierGeneration, clusterGeneration;
  unsigned failedWaits = 0;
  /// Registers a thread, once setmaxnreg has changed them.
  uint32_t registerBudget = 0;
};

/// Lanes that diverge become separate paths. The path with the lowest address
/// runs first, and paths merge where they meet.
struct Warp : WarpProgress {
  struct Path {
    uint32_t pc;
    Mask lanes;
    /// Why it could not go on.
    const char *stall = nullptr;
  };

  Block *block = nullptr;
  unsigned index = 0;
  Mask alive = 0;
  std::vector<Path> paths;
  Path running{};
  /// The lane that a fault would be blamed on.
  unsigned lane = 0;
  std::vector<uint64_t> registers;
  std::vector<uint8_t> local;

  uint64_t *row(Reg reg) { return &registers[size_t(reg) * warpSize]; }
  /// The current lane's value.
  uint64_t &at(Reg reg) { return row(reg)[lane]; }

  /// Calls `body` with each of `lanes` as the current lane.
  template <typename Body>
  void forEach(Mask lanes, Body body) {
    for (; lanes; lanes &= lanes - 1) {
      lane = __builtin_ctz(lanes);
      body();
    }
  }
  /// Those of `lanes` in which a predicate holds.
  Mask test(Reg predicate, bool negated, Mask lanes);
  /// The value of an operand on which `lanes` must agree.
  uint64_t uniform(Reg reg, Mask lanes, unsigned bits);

  /// Has the current instruction tried again later.
  void stall(const char *why) { running.stall = why; }
  void jump(Mask lanes, uint32_t pc);
  void exit(Mask lanes);

  /// Checks and translates the current lane's access, aligned to its size.
  uint8_t *access(Address address, uint32_t bytes, Access kind);
  uint8_t *accessGlobal(uint64_t address, uint64_t bytes, Access kind);
  SharedLocation locateShared(Address address, uint32_t alignment);
  uint64_t evaluate(Address address) {
    return at(address.base) + address.offset;
  }
};

struct MBarrier {
  uint32_t expected = 0, pending = 0;
  int64_t bytes = 0;
  uint64_t phase = 0;
  /// Whether a warp has stalled on the current phase.
  bool awaited = false;

  void arrive(uint32_t count);
  /// Adds to the bytes that the phase waits for; a copy that lands subtracts.
  void expectBytes(int64_t count);

private:
  void advance();
};

/// One of the 16 barriers of bar.sync, or the cluster's.
struct Barrier {
  /// In warps. With none expected, it waits for all that are alive.
  unsigned arrived = 0, expected = 0;
  uint64_t generation = 0;
  /// For bar.red: true predicates and threads, so far and in the last round.
  uint32_t votes = 0, voters = 0, lastVotes = 0, lastVoters = 0;

  void releaseIfFull(unsigned aliveWarps);
};

struct Block {
  Cluster *cluster = nullptr;
  unsigned rank = 0, aliveWarps = 0;
  Dim3 id{}, idInCluster{};
  std::vector<Warp> warps;
  SharedMemory shared;
  std::array<Barrier, 16> barriers;
  std::map<uint32_t, MBarrier> mbarriers;
  /// Registers a thread that warps have given up through setmaxnreg.
  int64_t freeRegisters = 0;
  bool previousGridDone = false;

  MBarrier &mbarrier(uint32_t offset);
};

/// An asynchronous operation that signals an mbarrier when it completes.
struct Delivery {
  SharedLocation barrier;
  std::function<void()> complete;
  /// Whether it writes shared memory of its own, so must land before the exit.
  bool bulk;
};

struct Cluster {
  const Launch &launch;
  GlobalMemory &memory;
  std::vector<Block> blocks;
  Dim3 id{};
  unsigned aliveWarps = 0;
  Barrier barrier;
  /// Held back until no warp can go on without one.
  std::vector<Delivery> deliveries;

  /// A block whose shared memory another one reaches into.
  Block &peer(uint64_t rank);
};

/// Writes out the bulk stores of a warp that has exited.
void finishBulkStores(Warp &warp);

/// An action that sets the first operand to `f` of the next `Sources`.
template <unsigned Sources, typename F>
Action lanewise(const Statement &s, F f) {
  if (s.operands.size() != Sources + 1)
    s.reject("expected ", Sources + 1, " operands");
  std::array<Reg, Sources + 1> regs;
  for (unsigned i = 0; i <= Sources; ++i)
    regs[i] = s.reg(i);
  return [=](Warp &warp, Mask lanes) {
    [&, f]<size_t... I>(std::index_sequence<I...>) {
      uint64_t *result = warp.row(regs[0]);
      const uint64_t *sources[] = {warp.row(regs[I + 1])...};
      for (; lanes; lanes &= lanes - 1) {
        unsigned lane = __builtin_ctz(lanes);
        result[lane] = f(sources[I][lane]...);
      }
    }(std::make_index_sequence<Sources>());
  };
}

inline Action doNothing() {
  return [](Warp &, Mask) {};
}

/// The two halves of setp, which all types share: `compare` gives bit 0, and
/// for a packed type bit 1.
template <typename Compare>
Action setPredicates(Statement &s, bool packed, Compare compare) {
  int combine = s.takeOneOf({"and", "or", "xor"});
  Reg p = s.reg(0), q = s.operand(0).second, a = s.reg(1), b = s.reg(2);
  if (combine < 0 && q == noReg)
    return lanewise<2>(s, compare);
  Reg c = combine < 0 ? a : s.reg(3);
  bool negated = combine >= 0 && s.operand(3).negated;
  return [=](Warp &warp, Mask lanes) {
    warp.forEach(lanes, [&] {
      uint64_t bits = compare(warp.at(a), warp.at(b));
      if (!packed)
        bits = bits ? 1 : 2;
      uint64_t other = (warp.at(c) & 1) != negated ? 3 : 0;
      bits = combine == 0   ? bits & other
             : combine == 1 ? bits | other
             : combine == 2 ? bits ^ other
                            : bits;
      warp.at(p) = bits;
      if (q != noReg)
        warp.at(q) = bits >> 1;
    });
  };
}

} // namespace ptxsim
