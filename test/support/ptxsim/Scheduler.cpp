// Runs a grid: each warp goes as far as it can, and copies land as late as they
// can.
#include "Machine.h"

#include <algorithm>

namespace ptxsim {

Mask Warp::test(Reg predicate, bool negated, Mask lanes) {
  const uint64_t *values = row(predicate);
  Mask holds = 0;
  for (unsigned i = 0; i < warpSize; ++i)
    holds |= Mask(values[i] & 1) << i;
  return (negated ? ~holds : holds) & lanes;
}

uint64_t Warp::uniform(Reg reg, Mask lanes, unsigned bits) {
  uint64_t value = row(reg)[__builtin_ctz(lanes)] & lowBits(bits);
  forEach(lanes, [&] {
    if ((at(reg) & lowBits(bits)) != value)
      fail(Status::IllegalInstruction,
           "an operand that must be uniform differs between lanes");
  });
  lane = __builtin_ctz(lanes);
  return value;
}

void Warp::jump(Mask lanes, uint32_t pc) {
  running.lanes &= ~lanes;
  paths.push_back({pc, lanes});
}

void Warp::exit(Mask lanes) {
  running.lanes &= ~lanes;
  alive &= ~lanes;
  // Lanes that wait for these must look again.
  for (Path &path : paths)
    path.stall = nullptr;
  if (alive)
    return;
  Cluster &cluster = *block->cluster;
  --block->aliveWarps;
  for (Barrier &barrier : block->barriers)
    barrier.releaseIfFull(block->aliveWarps);
  if (clusterGeneration == cluster.barrier.generation)
    --cluster.barrier.arrived;
  cluster.barrier.releaseIfFull(--cluster.aliveWarps);
  if (block->aliveWarps)
    return;
  for (Warp &warp : block->warps)
    finishBulkStores(warp);
  for (const Delivery &delivery : cluster.deliveries)
    if (delivery.bulk && delivery.barrier.block == block)
      fail(Status::LaunchFailed, "the block exits while a bulk copy to its "
                                 "shared memory is in flight");
}

Block &Cluster::peer(uint64_t rank) {
  if (rank >= blocks.size())
    fail(Status::IllegalAddress, "shared memory of block ", rank,
         " in a cluster of ", blocks.size());
  if (!blocks[rank].aliveWarps)
    fail(Status::IllegalAddress, "shared memory of block ", rank,
         " of the cluster, which has exited");
  return blocks[rank];
}

namespace {

/// A warp that never stalls may be polling memory, so it yields after this
/// long.
constexpr unsigned timeSlice = 1 << 16;

std::string spell(Dim3 id) {
  return join("(", id[0], ",", id[1], ",", id[2], ")");
}

/// Accumulators are written at issue, since LLVM copies them between registers
/// while they are in flight and ptxas folds those copies. Any other use is
/// early.
void trackAccumulators(Warp &warp, const Instruction &instruction) {
  if (instruction.role == Instruction::Wgmma)
    return;
  uint32_t group = 0;
  for (Reg reg : instruction.reads)
    group = std::max(group, warp.producer[reg]);
  if (group > warp.wgmmaRetired && instruction.role != Instruction::Move)
    fail(Status::LaunchFailed,
         "race: an accumulator is read before wgmma.wait_group covers it");
  for (Reg reg : instruction.writes)
    warp.producer[reg] = group;
}

/// Executes the running path's instruction, unless it stalls.
void step(Warp &warp, const Instruction &instruction) {
  Mask lanes = warp.running.lanes;
  if (instruction.guard != noReg)
    lanes = warp.test(instruction.guard, instruction.guardNegated, lanes);
  if (!lanes)
    return;
  warp.lane = __builtin_ctz(lanes);
  Mask needed = instruction.aligned ? allLanes : 0;
  if (instruction.members != noReg)
    warp.forEach(lanes, [&] { needed |= Mask(warp.at(instruction.members)); });
  if (needed & warp.alive & ~warp.running.lanes)
    return warp.stall("the other lanes of its warp");
  if (instruction.aligned && lanes != warp.alive)
    fail(Status::IllegalInstruction, "only lanes ", Hex{lanes},
         " execute a warp-wide instruction");
  if (!warp.wgmmaGroups.empty() || !warp.openWgmmaGroup.empty())
    trackAccumulators(warp, instruction);
  instruction.action(warp, lanes);
}

/// Makes the lowest path that can go on the running one, merged with its twins.
bool pickPath(Warp &warp) {
  Warp::Path next{UINT32_MAX, 0};
  for (const Warp::Path &path : warp.paths)
    if (!path.stall)
      next.pc = std::min(next.pc, path.pc);
  std::erase_if(warp.paths, [&](const Warp::Path &path) {
    next.lanes |= path.pc == next.pc ? path.lanes : 0;
    return path.pc == next.pc;
  });
  warp.running = next;
  return next.lanes;
}

/// Returns how many instructions the warp completed.
unsigned runWarp(Warp &warp, const Kernel &kernel) {
  for (Warp::Path &path : warp.paths)
    path.stall = nullptr;
  unsigned steps = 0;
  Warp::Path &running = warp.running;
  try {
    while (steps < timeSlice && pickPath(warp)) {
      do {
        step(warp, kernel.code[running.pc]);
        if (running.stall)
          break;
        ++running.pc;
        ++steps;
      } while (running.lanes && warp.paths.empty());
      if (running.lanes)
        warp.paths.push_back(running);
    }
  } catch (const Error &error) {
    const Instruction &instruction = kernel.code[running.pc];
    fail(error.status, "PTX line ", instruction.line, " (", instruction.opcode,
         "), block ", spell(warp.block->id), ", thread ",
         warp.index * warpSize + warp.lane, ": ", error.message);
  }
  return steps;
}

/// Completes the newest operation that a warp waits for, or else the oldest.
bool deliverOne(Cluster &cluster) {
  std::vector<Delivery> &deliveries = cluster.deliveries;
  if (deliveries.empty())
    return false;
  size_t index = deliveries.size() - 1;
  while (index &&
         !deliveries[index]
              .barrier.block->mbarrier(deliveries[index].barrier.offset)
              .awaited)
    --index;
  Delivery delivery = std::move(deliveries[index]);
  deliveries.erase(deliveries.begin() + index);
  delivery.complete();
  return true;
}

std::string describeWaits(const Cluster &cluster) {
  std::string text;
  for (const Block &block : cluster.blocks) {
    for (const Warp &warp : block.warps) {
      for (const Warp::Path &path : warp.paths) {
        const Instruction &instruction = cluster.launch.kernel->code[path.pc];
        text += join("\n  block ", spell(block.id), " warp ", warp.index,
                     " lanes ", Hex{path.lanes}, " at PTX line ",
                     instruction.line, " (", instruction.opcode, ")");
        if (path.stall)
          text += join(" waits for ", path.stall);
      }
    }
    for (const auto &[offset, barrier] : block.mbarriers)
      if (barrier.awaited)
        text +=
            join("\n  block ", spell(block.id), " mbarrier at shared offset ",
                 offset - sharedStart, ": phase ", barrier.phase, " lacks ",
                 barrier.pending, " of ", barrier.expected, " arrivals and ",
                 barrier.bytes, " bytes");
  }
  return text;
}

void runCluster(Cluster &cluster, bool backwards) {
  std::vector<Warp *> order;
  for (Block &block : cluster.blocks)
    for (Warp &warp : block.warps)
      order.push_back(&warp);
  if (backwards)
    std::reverse(order.begin(), order.end());
  for (uint64_t total = 0; cluster.aliveWarps;) {
    unsigned most = 0;
    for (Warp *warp : order) {
      unsigned steps = runWarp(*warp, *cluster.launch.kernel);
      most = std::max(most, steps);
      total += steps;
    }
    if (total > cluster.launch.stepLimit)
      fail(Status::Timeout, "no end after ", cluster.launch.stepLimit,
           " instructions (PTXSIM_MAX_STEPS)", describeWaits(cluster));
    if (most >= timeSlice)
      deliverOne(cluster);
    else if (!most && !deliverOne(cluster))
      fail(Status::Timeout, "deadlock", describeWaits(cluster));
  }
}

void startWarp(Warp &warp, const Launch &launch, bool firstUse) {
  const Kernel &kernel = *launch.kernel;
  static_cast<WarpProgress &>(warp) = {};
  warp.alive = lowBits(std::min<uint64_t>(
      volume(launch.block) - warp.index * warpSize, warpSize));
  warp.paths = {{0, warp.alive}};
  warp.local.assign(size_t(kernel.localBytes) * warpSize, 0xff);
  if (firstUse)
    warp.registers.assign(size_t(kernel.registerRows) * warpSize,
                          0x7ffdbeef7ffdbeef);
  uint64_t window = warp.block->rank << rankShift;
  for (const Preset &preset : kernel.presets) {
    uint64_t *row = warp.row(preset.reg);
    if (preset.kind == Preset::Special)
      for (unsigned lane = 0; lane < warpSize; ++lane)
        row[lane] = readSpecialRegister(preset.value, warp, lane);
    else if (firstUse)
      std::fill_n(row, warpSize,
                  preset.kind == Preset::Constant ? preset.value
                  : preset.kind == Preset::SharedAddress
                      ? window + preset.value
                      : window + kernel.dynamicSharedStart());
  }
}

void startBlock(Block &block, bool firstUse) {
  const Launch &launch = block.cluster->launch;
  block.idInCluster = unflatten(block.rank, launch.cluster);
  for (int axis = 0; axis < 3; ++axis)
    block.id[axis] = block.cluster->id[axis] * launch.cluster[axis] +
                     block.idInCluster[axis];
  block.shared.reset(launch.dynamicSharedBytes
                         ? launch.kernel->dynamicSharedStart() +
                               launch.dynamicSharedBytes
                         : sharedStart + launch.kernel->staticSharedBytes);
  block.barriers = {};
  block.mbarriers.clear();
  block.freeRegisters = 0;
  block.previousGridDone = !launch.overlapsPrevious;
  block.aliveWarps = alignUp(volume(launch.block), warpSize) / warpSize;
  block.warps.resize(block.aliveWarps);
  for (unsigned index = 0; index < block.aliveWarps; ++index) {
    block.warps[index].block = &block;
    block.warps[index].index = index;
    startWarp(block.warps[index], launch, firstUse);
  }
}

} // namespace

void execute(const Launch &launch, GlobalMemory &memory) {
  memory.beginLaunch();
  Cluster cluster{launch, memory, std::vector<Block>(volume(launch.cluster))};
  Dim3 clusters = clustersInGrid(launch);
  for (uint64_t index = 0; index < volume(clusters); ++index) {
    cluster.id = unflatten(index, clusters);
    cluster.barrier = {};
    cluster.deliveries.clear();
    cluster.aliveWarps = 0;
    for (unsigned rank = 0; rank < cluster.blocks.size(); ++rank) {
      Block &block = cluster.blocks[rank];
      block.cluster = &cluster;
      block.rank = rank;
      startBlock(block, index == 0);
      cluster.aliveWarps += block.aliveWarps;
    }
    try {
      // A missing barrier shows in one order of the warps or in the other.
      runCluster(cluster, index % 2);
    } catch (const Error &error) {
      fail(error.status, "kernel ", launch.kernel->name, ": ", error.message);
    }
  }
}

} // namespace ptxsim
