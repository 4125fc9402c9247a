// The cost model of kernel.reduce: instructions, cache traffic and latency.
// Its constants were fitted to timings on sm_90.

#include "dnn/Schedule/Reduce/Cost.h"
#include "../Instructions.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

#include <cmath>
#include <numeric>

using namespace dnn;
using namespace dnn::reduce;
using llvm::divideCeilSigned;
using llvm::divideFloorSigned;

namespace {

constexpr double kLineBytes = 128, kSectorBytes = 32;
/// Microseconds from a load to its data, and to start and end a workgroup.
constexpr double kLoadLatency = 0.35, kWorkgroupLatency = 0.25;
/// Both double once a kernel moves this many bytes and memory has a queue.
constexpr double kSaturatingBytes = 16 << 20;
/// Microseconds between the starts of two workgroups, on the whole chip.
constexpr double kDispatchTime = 7e-4;
/// The second-level cache: its rate over memory's, and what one CU draws from
/// it in a cycle.
constexpr double kL2Speedup = 2.2, kL2BytesPerCycle = 44;
/// What a stored byte costs that cache, over a loaded one.
constexpr double kStoreWeight = 1.5;
/// How much may be read between two readings of a byte, for the second to find
/// it in that cache.
constexpr double kCachedBytes = 16 << 20;

struct Interval {
  int64_t low, high;
};

/// What an operand's view covers while each loop runs over `spans` indices.
struct Footprint {
  Footprint(const Nest::Operand &operand, ArrayRef<int64_t> spans);

  double elements = 1;
  /// They lie in contiguous runs of this length, of which the first starts
  /// here. The runs' distances are multiples of `pitch`.
  int64_t run = 1, start = 0, pitch = 0;
};

/// Where neighbouring threads differ: `count` of them in a row are `step`
/// indices apart along `loop`.
struct Spread {
  unsigned loop;
  int64_t count, step;
};

} // namespace

static Interval rangeOf(AffineExpr expression, ArrayRef<int64_t> spans) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expression))
    return {constant.getValue(), constant.getValue()};
  if (auto dimension = dyn_cast<AffineDimExpr>(expression))
    return {0, spans[dimension.getPosition()] - 1};
  auto binary = cast<AffineBinaryOpExpr>(expression);
  Interval a = rangeOf(binary.getLHS(), spans),
           b = rangeOf(binary.getRHS(), spans);
  switch (expression.getKind()) {
  case AffineExprKind::Add:
    return {a.low + b.low, a.high + b.high};
  case AffineExprKind::Mul:
    return {std::min(a.low * b.low, a.high * b.low),
            std::max(a.low * b.low, a.high * b.low)};
  case AffineExprKind::Mod:
    return {0, std::min(a.high - a.low, b.low - 1)};
  default:
    return {divideFloorSigned(a.low, b.low), divideFloorSigned(a.high, b.low)};
  }
}

Footprint::Footprint(const Nest::Operand &operand, ArrayRef<int64_t> spans) {
  SmallVector<std::pair<int64_t, int64_t>, 8> sides;
  kernel::ViewAttr view = operand.typicalView;
  for (auto [coordinate, bound, step] : llvm::zip(
           view.getMap().getResults(), view.getSizes(), view.getStrides())) {
    int64_t size = bound.constant(), stride = step.constant();
    if (!stride)
      continue;
    Interval range = rangeOf(coordinate, spans);
    int64_t side = std::min(range.high - range.low + 1, size);
    if (stride == 1 && side < size)
      start = range.low;
    sides.emplace_back(stride, side);
  }
  llvm::sort(sides);
  for (auto [stride, side] : sides) {
    elements *= side;
    if (stride == run)
      run *= side;
    else if (side > 1)
      pitch = std::gcd(pitch, stride);
  }
}

static TileCost::Traffic trafficOf(const Nest &nest, const Schedule &schedule,
                                   const Nest::Operand &operand,
                                   double &instructions) {
  Footprint footprint(operand, schedule.tiles);
  int64_t width =
      std::gcd(footprint.pitch, kVectorBytes / operand.elementBytes);
  double points = 1;
  bool divides = false;
  for (auto [loop, tile] : llvm::enumerate(schedule.tiles)) {
    if (nest.sizes[loop] == 1 || !operand.uses(loop))
      continue;
    points *= tile;
    if (tile == nest.sizes[loop])
      continue;
    double step = operand.stride(loop) * tile;
    divides |= std::abs(step - std::round(step)) > 1e-6;
    width = std::gcd(width, std::llround(step));
    if (operand.stride(loop) == 1 &&
        !(schedule.endsRagged(nest, nest.isReduced(loop) ? schedule.reduced
                                                         : schedule.parallel)))
      width = std::gcd(width, nest.sizes[loop].content());
  }

  TileCost::Traffic traffic{points, points, operand.elementBytes};
  if (!divides && footprint.elements <= points) {
    width = std::min<int64_t>(width, llvm::PowerOf2Ceil(footprint.run));
    int64_t pieces = divideCeilSigned(footprint.start + footprint.run, width) -
                     divideFloorSigned(footprint.start, width);
    traffic = {footprint.elements, footprint.elements / footprint.run * pieces,
               int(width * operand.elementBytes)};
  }
  // An access comes with an address and a mask; a narrow element is converted.
  instructions +=
      traffic.accesses * ((divides ? 6 : 3) + (traffic.accessBytes < 4)) +
      (operand.elementBytes < 4 ? traffic.elements : 0);
  return traffic;
}

/// What a combiner does for each value, and to join two results, beyond one
/// instruction.
static std::pair<double, double> combinerInstructions(const Nest &nest) {
  if (nest.op.getCombiner() == kernel::Combiner::Moments)
    return {nest.sharesCount ? 3 : 16, 8};
  if (nest.op.getCombiner() == kernel::Combiner::Softmax)
    return {8, 16};
  if (nest.hasTuples())
    return {nest.accumulatorWords, 0};
  return {nest.op.keepsPosition() ? 5 : 0, 0};
}

TileCost::TileCost(const Nest &nest, const Schedule &schedule) {
  double outputs = schedule.parallel.points;
  double points = outputs * schedule.reduced.points;
  double perPoint = std::max(countInstructions(nest.op.getBody()), 1.0) +
                    combinerInstructions(nest).first;
  // Taps of another phase vanish only from a tile of whole periods.
  for (auto [loop, period] : llvm::enumerate(nest.periods))
    if (schedule.tiles[loop] % period && !nest.taps.empty())
      perPoint *= 1.5;
  stepInstructions = nest.reducedCount ? points * perPoint : 0;
  finalInstructions = outputs * countInstructions(nest.op.getEpilogue());
  mapInstructions = points * countInstructions(nest.op.getMap());
  for (auto [i, operand] : llvm::enumerate(nest.operands))
    operands.push_back(trafficOf(nest, schedule, operand,
                                 i < nest.reducedCount ? stepInstructions
                                 : i < nest.ownOperands().size()
                                     ? finalInstructions
                                     : mapInstructions));
}

int TileCost::registers(const Nest &nest, const Schedule &schedule) const {
  double step = 0, last = 0, mapped = 0, held = 0;
  for (auto [i, traffic] : llvm::enumerate(operands)) {
    double words = std::min(
        traffic.accesses * std::max(traffic.accessBytes / 4, 1),
        traffic.elements * std::max(nest.operands[i].elementBytes / 4, 1));
    // A filter stays widened while the window slides.
    if (i > 0 && i < nest.reducedCount && !nest.taps.empty())
      words = std::max(words, traffic.elements);
    // So does a row that is read more than once, or kept for the map.
    if (i < nest.reducedCount &&
        (schedule.keepsRow ||
         nest.op.getCombiner() >= kernel::Combiner::Moments))
      words = std::max(words, traffic.elements);
    if (schedule.outlastsTurns(nest.operands[i]) && !nest.isWritten(i))
      held += std::max(words, traffic.elements) *
              (schedule.outlastsSteps(nest.operands[i]) ? 1 : schedule.unroll);
    else if (i < nest.reducedCount + nest.inputCount)
      (i < nest.reducedCount ? step : last) += words;
    else if (schedule.maps &&
             i - nest.ownOperands().size() < nest.mapInputCount)
      mapped +=
          words * (llvm::any_of(schedule.reduced.digits,
                                [&, i = i](const Items::Digit &digit) {
                                  return nest.operands[i].uses(digit.loop);
                                })
                       ? schedule.unroll
                       : 1);
  }
  if (schedule.stage && !schedule.keepsRow)
    step = std::min(step, 32.0);
  double accumulators = schedule.parallel.points * nest.accumulatorWords *
                        (schedule.sumsInBlocks(nest) ? 2 : 1);
  double loaded = std::max(step * schedule.unroll + mapped, last);
  // Without a loop, results take the place of what is used up.
  double shared =
      schedule.reduced.count == 1 ? std::min(accumulators, loaded) / 2 : 0;
  return 20 + schedule.repeat * (accumulators + loaded - shared + held);
}

/// Appends how `threads` consecutive threads spread over `items`.
static void addSpreads(const Schedule &schedule, const Items &items,
                       int64_t threads, SmallVectorImpl<Spread> &spreads) {
  for (const Items::Digit &digit : items.digits) {
    if (threads <= 1)
      return;
    spreads.push_back({digit.loop, std::min(threads, digit.count),
                       digit.scale * schedule.tiles[digit.loop]});
    threads = divideCeilSigned(threads, digit.count);
  }
}

static SmallVector<Spread> spreadOfWave(const Schedule &schedule, int wave) {
  SmallVector<Spread> spreads;
  int64_t fast = std::min<int64_t>(
      schedule.rows ? schedule.lanes : schedule.columns, wave);
  addSpreads(schedule, schedule.rows ? schedule.reduced : schedule.parallel,
             fast, spreads);
  addSpreads(schedule, schedule.rows ? schedule.parallel : schedule.reduced,
             wave / fast, spreads);
  return spreads;
}

/// How many units of `unitBytes` one access of a whole wave touches.
static double unitsTouched(const Nest::Operand &operand, int accessBytes,
                           ArrayRef<Spread> wave, double unitBytes) {
  double span = accessBytes, pieces = 1;
  for (const Spread &spread : wave) {
    double distance =
        operand.stride(spread.loop) * spread.step * operand.elementBytes;
    if (distance <= std::max(span + accessBytes, unitBytes))
      span += distance * (spread.count - 1);
    else
      pieces *= spread.count;
  }
  // A long piece that ends within a unit seldom starts on one.
  bool straddles = span > unitBytes && std::fmod(span, unitBytes) != 0;
  return pieces * (std::max(span / unitBytes, 1.0) + 1.5 * straddles);
}

/// The bytes that one workgroup draws from the second-level cache.
static double bytesDrawn(const Nest &nest, const Schedule &schedule) {
  SmallVector<Spread> spreads;
  addSpreads(schedule, schedule.parallel, schedule.itemsPerGroup, spreads);
  // The steps over a window's taps find their data in the first-level cache.
  bool onlyTaps =
      llvm::all_of(schedule.reduced.digits, [&](const Items::Digit &d) {
        return llvm::is_contained(nest.taps, d.loop);
      });
  addSpreads(schedule, schedule.reduced,
             schedule.lanes * schedule.unroll * (onlyTaps ? schedule.steps : 1),
             spreads);
  SmallVector<int64_t> spans(schedule.tiles);
  for (const Spread &spread : spreads)
    spans[spread.loop] *= spread.count;

  double bytes = 0;
  for (size_t i = 0; i < nest.reducedCount + nest.inputCount; ++i) {
    Footprint footprint(nest.operands[i], spans);
    double run = footprint.run * nest.operands[i].elementBytes;
    // A short run wastes part of a sector, and of a burst from memory.
    bytes += footprint.elements / footprint.run *
             std::max(run + kSectorBytes / 2, 2 * kSectorBytes) *
             (i < nest.reducedCount && !onlyTaps ? schedule.steps : 1) *
             (schedule.outlastsTurns(nest.operands[i]) ? 1 : schedule.turns);
  }
  return bytes;
}

static double instructionsPerThread(const Nest &nest, const Schedule &schedule,
                                    const TileCost &cost) {
  double step = schedule.unroll * (cost.stepInstructions * schedule.repeat +
                                   5 * schedule.reduced.digits.size());
  double words = schedule.accumulators() * nest.accumulatorWords;
  double exchanges = std::log2(schedule.shuffled) + (schedule.ldsPartials > 1);
  if (schedule.maps)
    step += schedule.unroll * schedule.repeat * cost.mapInstructions +
            (schedule.keepsRow ? 0 : step / 3);
  if (schedule.allCollect && schedule.ldsPartials > 1)
    exchanges += std::log2(std::min(schedule.shuffled, schedule.ldsPartials)) +
                 double(schedule.ldsPartials) / schedule.shuffled;
  double joining = schedule.accumulators() * combinerInstructions(nest).second *
                   (schedule.steps + exchanges / 4);
  double last = schedule.repeat * cost.finalInstructions /
                (schedule.maps ? 1 : schedule.ldsPartials);
  return 20 + 6.0 * schedule.repeat * schedule.parallel.digits.size() +
         schedule.turns * (schedule.steps * (step + 4) + 4 * words * exchanges +
                           joining + last);
}

/// The bytes of the reduced inputs that the map reads too.
static double bytesReadAgain(const Nest &nest) {
  double bytes = 0;
  for (auto [i, input] : llvm::enumerate(nest.reducedInputs()))
    bytes += nest.mapReads(i) ? input.bytes() : 0;
  return bytes;
}

/// The time of a map that is an elementwise kernel of its own.
static double separateMapTime(const Nest &nest, const Target &target) {
  double bytes = bytesReadAgain(nest);
  if (bytes < 1.5 * kCachedBytes)
    bytes /= kL2Speedup;
  for (const Nest::Operand &operand :
       llvm::drop_begin(nest.operands, nest.ownOperands().size()))
    bytes += operand.bytes();
  return (target.isAMD() ? 4 : 1.5) + 1.1 * bytes / (target.memoryTBps * 1e6);
}

double reduce::estimateTime(const Nest &nest, const Schedule &schedule,
                            const TileCost &cost, const Target &target) {
  double cycle = 1e-3 / target.clockGHz, memoryRate = target.memoryTBps * 1e6;
  double groups = double(schedule.workgroups) * schedule.split;
  double busiest = std::ceil(groups / target.computeUnits);
  double waves = double(schedule.threads) / target.waveSize;

  double compulsory = 0, drawn = bytesDrawn(nest, schedule), cacheCycles = 0;
  bool readsAgain = schedule.maps && !schedule.keepsRow;
  drawn *= readsAgain && !schedule.stage ? 2 : 1;
  SmallVector<Spread> wave = spreadOfWave(schedule, target.waveSize);
  // The bytes that are asked for, of small operands and of large ones, and what
  // the latter's accesses could carry.
  double parameters = 0, tensors = 0, slots = 0, largest = 0;
  bool isAligned =
      (schedule.rows ? schedule.lanes : schedule.columns) % target.waveSize ==
      0;
  ArrayRef<Items::Digit> fastDigits =
      (schedule.rows ? schedule.reduced : schedule.parallel).digits;
  for (const Nest::Operand &operand : nest.operands)
    largest = std::max(largest, operand.bytes());
  for (auto [i, operand, traffic] :
       llvm::enumerate(nest.operands, cost.operands)) {
    bool isTerm = i < nest.reducedCount, isOwn = i < nest.ownOperands().size();
    if (!isOwn && !schedule.maps)
      break;
    // Narrow accesses keep fewer bytes in flight.
    int width = isTerm && schedule.stage ? kVectorBytes : traffic.accessBytes;
    compulsory +=
        operand.bytes() * (1 + 0.04 * (double(kVectorBytes) / width - 1));
    double accesses =
        traffic.accesses * schedule.repeat * waves *
        (isTerm || !isOwn ? double(schedule.steps * schedule.unroll)
                          : 1.0 / schedule.ldsPartials);
    if ((isTerm || !isOwn) && schedule.outlastsSteps(operand))
      accesses /= schedule.steps * schedule.unroll;
    if (!schedule.outlastsTurns(operand))
      accesses *= schedule.turns;
    if (isTerm && readsAgain && nest.mapReads(i))
      accesses *= 2;
    bool isScalar =
        traffic.accessBytes >= 4 && isAligned && !nest.isWritten(i) &&
        llvm::none_of(fastDigits,
                      [&, &operand = operand](const Items::Digit &d) {
                        return operand.uses(d.loop);
                      });
    if (operand.bytes() * 8 < largest)
      parameters += isScalar ? 0 : accesses * traffic.accessBytes;
    else
      std::tie(tensors, slots) =
          std::pair(tensors + accesses * traffic.accessBytes,
                    slots + accesses * kVectorBytes);
    double least =
        std::max(traffic.accessBytes * target.waveSize / kLineBytes, 1.0);
    cacheCycles += accesses * (isTerm && schedule.stage
                                   ? 1.5 * least
                                   : unitsTouched(operand, traffic.accessBytes,
                                                  wave, kLineBytes));
    if (nest.isWritten(i))
      drawn += accesses * kStoreWeight * kSectorBytes *
               unitsTouched(operand, traffic.accessBytes, wave, kSectorBytes);
  }
  cacheCycles += 2 * schedule.stagedBytes / kLineBytes;

  double instructions = instructionsPerThread(nest, schedule, cost);
  double lanesPerCycle = target.simdsPerCU * (target.waveSize == 64 ? 16 : 32);
  int registers = cost.registers(nest, schedule);
  int resident = std::max(target.residentWorkgroups(schedule.threads, registers,
                                                    schedule.stagedBytes),
                          1);
  // A CU also limits how many workgroups it holds, however small.
  resident = std::min(resident, 32);
  double rounds = busiest / resident;
  if (readsAgain) {
    double bytes = bytesReadAgain(nest),
           between = bytes / std::max(rounds, 1.0);
    compulsory += bytes * std::max(1 - kCachedBytes / between, 0.0);
  }
  double collected = schedule.allCollect
                         ? double(schedule.ldsPartials) / schedule.shuffled
                         : schedule.ldsPartials - 1;
  double collecting = (schedule.ldsPartials > 1) * 60 +
                      collected * schedule.accumulators() *
                          (6 + 2 * combinerInstructions(nest).second) +
                      std::log2(schedule.shuffled) * 30;
  // The wave that holds a ragged end takes both of its branches.
  double waits = (schedule.stage ? 1.2 : schedule.steps) +
                 schedule.endsRagged(nest, schedule.reduced);
  if (schedule.maps)
    waits += readsAgain && !schedule.stage ? 0.8 * schedule.steps : 0.5;
  waits *= schedule.turns;
  collecting *= schedule.turns;
  double queueing = 1 + std::min(compulsory / kSaturatingBytes, 1.0);
  double life = (kWorkgroupLatency + kLoadLatency * waits) * queueing +
                (1.5 * instructions + collecting) * cycle;

  double limits[] = {
      compulsory / memoryRate,
      std::max(drawn * groups / (memoryRate * kL2Speedup),
               drawn * busiest / kL2BytesPerCycle * cycle),
      cacheCycles * busiest * cycle,
      groups * kDispatchTime,
      instructions * schedule.threads * busiest / lanesPerCycle * cycle * 1.1,
      life * (rounds + std::ceil(rounds) + std::max(1 - rounds, 0.0)) / 2};
  // The limits overlap, but never perfectly.
  double powers = 0;
  for (double limit : limits)
    powers += std::pow(limit, 4);
  // Few large workgroups on a CU load together and then compute together.
  double lockstep = rounds > 1 ? 0.06 / resident + 0.5 / (resident * waves) : 0;
  double bulk = 0.03 * std::pow(registers / 128.0, 2);
  double time = 0.25 + std::pow(powers, 0.25) * (1 + lockstep + bulk);
  // On gfx, every access takes the address unit's time, whether it hits or not.
  if (target.isAMD() && nest.isNormLike())
    time *= 1 + std::clamp(6 * (parameters / tensors - 0.045), 0.0, 0.1) +
            0.4 * std::min(parameters / tensors, 0.5) +
            0.6 * (1 - tensors / slots);
  // Long-lived workgroups leave the chip unevenly loaded at the end.
  if (!target.isAMD() && schedule.swept)
    time *= 1.12;
  // A dynamic axis overruns by half a tile, on average.
  for (unsigned loop : nest.mainLoops)
    if (int64_t tile = schedule.tiles[loop], extent = nest.extents[loop];
        !nest.sizes[loop].isStatic() && !nest.sizes[loop].isMultipleOf(tile))
      time *=
          std::max((extent + tile / 2.0) / llvm::alignTo(extent, tile), 1.0);
  // A short sum that may be shorter still would leave most of those lanes idle.
  if (schedule.ldsPartials > 1 && !schedule.reduced.size.isStatic() &&
      schedule.reduced.count <= 4 * schedule.lanes)
    time *= 1.25;

  if (schedule.split > 1) {
    double partials = double(schedule.parallel.count) *
                      schedule.parallel.points * schedule.split *
                      nest.accumulatorWords * 4;
    time += (target.isAMD() ? 4 : 1.05) + 2 * partials / memoryRate +
            schedule.split * 4e-4;
    time += nest.hasMap() ? separateMapTime(nest, target) : 0;
  }
  return time;
}

int reduce::chooseRegisterCap(const Nest &nest, const Schedule &schedule,
                              const Target &target) {
  // Left alone, ptxas aims for full occupancy and issues loads a few at a time.
  if (target.isAMD())
    return 0;
  // The estimate leaves out 64-bit addresses and a long epilogue.
  int registers = TileCost(nest, schedule).registers(nest, schedule) + 32;
  return std::clamp(target.residentWorkgroups(schedule.threads, registers, 0),
                    1, 12);
}
