// Which configs fit a kernel.reduce, and which are worth trying.

#include "../Models.h"
#include "dnn/Schedule/Reduce/Cost.h"
#include "dnn/Schedule/Reduce/Exchange.h"
#include "llvm/Support/FormatVariadic.h"

#include <set>

using namespace dnn;
using namespace dnn::reduce;
using llvm::divideCeilSigned;

namespace {

/// The most evaluations of the body in a step: what is legal, and what is
/// offered, since compile time follows it.
constexpr int64_t kMostPoints = 4096, kOfferedPoints = 1600;
constexpr int64_t kMostStagedBytes = 32768, kMostMeetings = 32;
/// A reduction of no more than this is small, and stays one launch.
constexpr double kOneLaunchBytes = 256 << 10;
/// How many configs are offered.
constexpr size_t kOffered = 32;

using Choices = std::set<int64_t>;

class ReduceSpace : public Space {
public:
  ReduceSpace(kernel::ReduceOp op, Target target)
      : nest(op), target(std::move(target)), exchange(Exchange::find(nest)) {}

  std::vector<StringRef> fields() const override {
    return ReduceConfig::names();
  }
  bool isOptional(StringRef field) const override { return field == "sweep"; }
  std::vector<Config> enumerate() const override;
  std::optional<std::string> whyIllegal(const Config &config) const override;
  double estimate(const Config &config) const override {
    if (exchange && config.get("stage"))
      return exchange->estimateTime(nest, target);
    Schedule schedule(nest, ReduceConfig::from(config), target);
    return estimateTime(nest, schedule, TileCost(nest, schedule), target);
  }

private:
  struct Candidate {
    double time;
    ReduceConfig parameters;
    bool operator<(const Candidate &other) const { return time < other.time; }
  };

  /// A format that takes the figure in `value`; null if all is well.
  struct Misfit {
    const char *format = nullptr;
    int64_t value = 0;
  };
  Misfit misfit(const Schedule &schedule, const TileCost &cost) const;

  static std::vector<ReduceConfig>
  pickVaried(std::vector<Candidate> candidates);
  Choices tileChoices(size_t position) const;
  Choices windowChoices() const;
  Choices laneChoices(const Schedule &tiled, int64_t threads) const;
  Choices splitChoices(const Schedule &schedule, const TileCost &cost) const;
  Choices sweepChoices(const Schedule &schedule, const TileCost &cost) const;
  double quickEstimate(const Schedule &tiled, const TileCost &cost) const;
  void addLayouts(const Schedule &tiled, const TileCost &cost,
                  std::vector<Candidate> &candidates) const;

  Nest nest;
  Target target;
  std::optional<Exchange> exchange;
};

} // namespace

ReduceSpace::Misfit ReduceSpace::misfit(const Schedule &schedule,
                                        const TileCost &cost) const {
  if (schedule.threads % target.waveSize)
    return {"threads must be a multiple of the wave size, {0}",
            target.waveSize};
  if (schedule.lanes > schedule.threads)
    return {"lanes must not exceed the {0} threads", schedule.threads};
  if (schedule.rows && (!llvm::isPowerOf2_64(schedule.lanes) ||
                        schedule.threads % schedule.lanes))
    return {"along a row, lanes must be a power of two that divides the {0} "
            "threads",
            schedule.threads};
  if (schedule.ldsPartials > kMostMeetings)
    return {"{0} sets of lanes would combine in LDS, more than 32",
            schedule.ldsPartials};
  if (int64_t tiles = schedule.reduced.size.max();
      schedule.lanes >= 2 * tiles || schedule.unroll > tiles ||
      (!nest.splitLoop && schedule.split > tiles))
    return {"lanes, unroll or split exceeds the {0} tiles to reduce", tiles};
  if (schedule.split > 1 && !nest.canSplit)
    return {"split={0} needs loops whose order the reduced operands decide",
            schedule.split};
  if (schedule.stage &&
      (!schedule.slabs || schedule.stagedBytes > kMostStagedBytes ||
       schedule.split > 1))
    return {"stage needs no split, and whole aligned slabs of the input that "
            "fit {0} bytes of LDS",
            kMostStagedBytes};
  if (schedule.sweep &&
      (!schedule.swept || schedule.stage || schedule.split > 1))
    return {"sweep={0} needs whole tiles, a parallel loop along which an "
            "operand is broadcast, and neither stage nor split",
            schedule.sweep};
  if (schedule.points() > kMostPoints)
    return {"a step would unroll {0} points, more than 4096",
            schedule.points()};
  // The estimate is rough, so it has to fit with room to spare; more on gfx,
  // whose back end spills sooner than it reorders.
  int registers =
      cost.registers(nest, schedule) * (target.isAMD() ? 11 : 9) / 8;
  if (registers > std::min(target.maxRegisters, 256) ||
      !target.residentWorkgroups(schedule.threads, registers, 0))
    return {"a thread would need about {0} registers, too many for this "
            "workgroup",
            registers};
  return {};
}

std::optional<std::string> ReduceSpace::whyIllegal(const Config &config) const {
  static const llvm::StringMap<std::pair<int, int>> ranges = {
      {"lanes", {1, 1024}}, {"repeat", {1, 16}},     {"split", {1, 65536}},
      {"stage", {0, 1}},    {"threads", {32, 1024}}, {"tile0", {1, 64}},
      {"tile1", {1, 32}},   {"tile2", {1, 32}},      {"unroll", {1, 16}},
      {"window", {1, 64}},  {"sweep", {0, 1024}}};
  for (const auto &[name, value] : config.fields) {
    if (!ranges.contains(name))
      return "a reduction has no field '" + name + "'";
    if (auto [least, most] = ranges.at(name); value < least || value > most)
      return llvm::formatv("{0} must be from {1} to {2}, got {3}", name, least,
                           most, value)
          .str();
  }
  if (exchange && config.get("stage")) {
    Config only = exchange->getConfig().toConfig();
    if (ReduceConfig::from(config).toConfig() == only)
      return std::nullopt;
    return "a transposition through LDS has the config " + only.str();
  }
  Schedule schedule(nest, ReduceConfig::from(config), target);
  Misfit why = misfit(schedule, TileCost(nest, schedule));
  if (!why.format)
    return std::nullopt;
  return llvm::formatv(why.format, why.value).str();
}

Choices ReduceSpace::tileChoices(size_t position) const {
  if (position >= nest.mainLoops.size())
    return {1};
  unsigned loop = nest.mainLoops[position];
  int64_t extent = nest.extents[loop], period = nest.periods[loop];
  bool slides = !nest.taps.empty() || period > 1;
  Choices wanted = {1, period};
  if (position == 0)
    wanted.insert({2, 4, 8, 16, 2 * period,
                   extent <= 64 && nest.sizes[loop].isStatic() ? extent : 1});
  else if (slides)
    wanted.insert({2, 3, 4, 5, 6, 7, 8, 14});
  else if (position == 1)
    wanted.insert({2, 4, 8});

  Choices choices;
  for (int64_t tile : wanted) {
    tile = std::min(tile, extent);
    bool wastes = divideCeilSigned(extent, tile) * tile * 7 > extent * 8;
    if (tile == 1 || tile == period ||
        (!wastes && (tile % period == 0 || period > 8)))
      choices.insert(tile);
  }
  return choices;
}

/// The whole window, or its inner loops and part of the next.
Choices ReduceSpace::windowChoices() const {
  Choices choices;
  int64_t inner = 1;
  for (unsigned loop : nest.taps) {
    int64_t extent = nest.extents[loop];
    if (inner * extent > 64) {
      choices.insert(inner * std::max<int64_t>(8 / inner, 1));
      choices.insert(inner * std::max<int64_t>(16 / inner, 1));
      return choices;
    }
    if (inner * extent > 9)
      choices.insert({inner > 2 ? inner : extent * inner,
                      inner * divideCeilSigned(extent, 2)});
    inner *= extent;
  }
  choices.insert(inner);
  return choices;
}

Choices ReduceSpace::laneChoices(const Schedule &tiled, int64_t threads) const {
  Choices choices = {1};
  int64_t items = tiled.reduced.count;
  if (items == 1)
    return choices;
  for (int64_t lanes = 2; lanes <= threads && lanes < 2 * items; lanes *= 2)
    choices.insert(lanes);
  // Columns that span the fastest parallel loops exactly.
  int64_t columns = 1;
  for (const Items::Digit &digit : tiled.parallel.digits) {
    columns *= digit.count;
    if (columns <= threads)
      choices.insert(threads / columns);
  }
  return choices;
}

/// Splits that fill the chip's slots once or twice, or each CU.
Choices ReduceSpace::splitChoices(const Schedule &schedule,
                                  const TileCost &cost) const {
  Choices choices = {1};
  double bytes = 0;
  for (const Nest::Operand &term : nest.reducedInputs())
    bytes += term.bytes();
  if (nest.splitLoop || !nest.canSplit || schedule.steps == 1 ||
      bytes <= kOneLaunchBytes)
    return choices;
  int64_t resident = target.residentWorkgroups(
      schedule.threads, cost.registers(nest, schedule), 0);
  for (int64_t perCU : {int64_t(1), resident, 2 * resident}) {
    int64_t parts = std::clamp<int64_t>(
        perCU * target.computeUnits / schedule.workgroups, 1, schedule.steps);
    choices.insert(divideCeilSigned(schedule.steps,
                                    divideCeilSigned(schedule.steps, parts)));
  }
  return choices;
}

/// Short sweeps, and those that fill the chip's slots just once or twice.
Choices ReduceSpace::sweepChoices(const Schedule &schedule,
                                  const TileCost &cost) const {
  if (nest.sweepable.empty() || schedule.steps > 1)
    return {};
  int64_t slots =
      target.computeUnits *
      std::max(target.residentWorkgroups(
                   schedule.threads, cost.registers(nest, schedule) * 5 / 4, 0),
               1);
  int64_t most = divideCeilSigned(schedule.workgroups, slots);
  Choices choices = {4, 8, 16, 32, most, divideCeilSigned(most, 2), 2 * most};
  std::erase_if(choices, [&](int64_t sweep) {
    return sweep < 2 || sweep > std::min<int64_t>(4 * most, 1024);
  });
  return choices;
}

/// The time of a plain layout that fills the chip.
double ReduceSpace::quickEstimate(const Schedule &tiled,
                                  const TileCost &cost) const {
  ReduceConfig parameters = tiled;
  int64_t wanted = int64_t(target.computeUnits) * 512;
  int64_t sharing =
      std::min(wanted / tiled.parallel.count, tiled.reduced.count);
  if (sharing > 1) {
    parameters.lanes = std::min<int64_t>(llvm::bit_floor(uint64_t(sharing)), 8);
    parameters.split = sharing / parameters.lanes;
  }
  // A map wants its row in registers.
  if (int64_t row = tiled.reduced.count;
      nest.hasMap() && row <= 1024 && tiled.parallel.count * row >= wanted) {
    parameters.lanes = llvm::PowerOf2Ceil(row);
    parameters.threads = std::max(parameters.threads, parameters.lanes);
    parameters.split = 1;
  }
  Schedule plain(nest, parameters, target);
  double time = estimateTime(nest, plain, cost, target);

  if (plain.split == 1)
    for (int64_t sweep : sweepChoices(plain, cost)) {
      parameters.sweep = sweep;
      time =
          std::min(time, estimateTime(nest, Schedule(nest, parameters, target),
                                      cost, target));
    }

  // Tiles that are hopeless on global memory may be the best on LDS.
  parameters = tiled;
  parameters.threads = 2 * target.waveSize;
  parameters.stage = 1;
  Schedule staged(nest, parameters, target);
  if (misfit(staged, cost).format)
    return time;
  return std::min(time, estimateTime(nest, staged, cost, target));
}

/// Adds the ways to lay threads and workgroups over `tiled`'s items.
void ReduceSpace::addLayouts(const Schedule &tiled, const TileCost &cost,
                             std::vector<Candidate> &candidates) const {
  auto consider = [&](const ReduceConfig &parameters) {
    Schedule schedule(nest, parameters, target);
    if (schedule.points() <= kOfferedPoints && !misfit(schedule, cost).format)
      candidates.push_back(
          {estimateTime(nest, schedule, cost, target), parameters});
  };
  auto addVariants = [&](ReduceConfig parameters) {
    Schedule whole(nest, parameters, target);
    if (misfit(whole, cost).format)
      return;
    for (int64_t split : splitChoices(whole, cost)) {
      parameters.split = split;
      consider(parameters);
    }
    parameters.split = 1;
    for (int64_t sweep : sweepChoices(whole, cost)) {
      parameters.sweep = sweep;
      consider(parameters);
    }
    parameters.sweep = 0;
    for (int64_t repeat : {1, 2, 4}) {
      if (repeat > 1 && (whole.steps > 1 || whole.points() * repeat > 128 ||
                         whole.workgroups < repeat))
        break;
      parameters.repeat = repeat;
      parameters.stage = 0;
      if (repeat > 1)
        consider(parameters);
      parameters.stage = 1;
      if (nest.reducedCount && cost.operands.front().accessBytes < 8)
        consider(parameters);
    }
  };

  ReduceConfig parameters = tiled;
  for (int64_t threads : {64, 128, 256, 512, 1024}) {
    parameters.threads = threads;
    for (int64_t lanes : laneChoices(tiled, threads)) {
      bool mostlyIdle =
          threads > 64 && threads >= 2 * lanes * tiled.parallel.count;
      if (mostlyIdle || (lanes == 1 ? threads > 256 : lanes * 128 < threads))
        continue;
      parameters.lanes = lanes;
      int64_t share = divideCeilSigned(tiled.reduced.count, lanes);
      Choices unrolls = {1};
      for (int64_t most : {2, 4, 8})
        if (tiled.points() * most <= 64)
          unrolls.insert(
              divideCeilSigned(share, divideCeilSigned(share, most)));
      // The whole row in registers.
      if (nest.hasMap() && share <= 16 && tiled.points() * share <= 128)
        unrolls.insert(share);
      for (int64_t unroll : unrolls) {
        parameters.unroll = unroll;
        addVariants(parameters);
      }
    }
  }
}

/// The best candidate, and then good ones unlike those already picked: the
/// model is too rough for its runners-up to be worth all of the tuner's time.
std::vector<ReduceConfig>
ReduceSpace::pickVaried(std::vector<Candidate> candidates) {
  std::vector<ReduceConfig> picked;
  if (candidates.empty())
    return picked;
  double hopeless = 2 * llvm::min_element(candidates)->time;
  llvm::erase_if(candidates, [&](const auto &c) { return c.time > hopeless; });
  while (picked.size() < kOffered && !candidates.empty()) {
    auto best = llvm::min_element(candidates);
    const ReduceConfig &a = picked.emplace_back(best->parameters);
    candidates.erase(best);
    for (auto &[time, b] : candidates) {
      int differences = llvm::count_if(
          ReduceConfig::fields(), [&](const ReduceConfig::Field &field) {
            return a.*field.member != b.*field.member;
          });
      bool sameWidth = a.tile0 == b.tile0 && a.stage == b.stage;
      time *= 1 + 0.1 / (1 << differences) + 0.01 * sameWidth;
    }
  }
  return picked;
}

std::vector<Config> ReduceSpace::enumerate() const {
  // Only the most promising tiles get all their layouts looked at.
  std::vector<Candidate> tilings;
  ReduceConfig tiles;
  for (int64_t tile0 : tileChoices(0)) {
    for (int64_t tile1 : tileChoices(1)) {
      for (int64_t tile2 : tileChoices(2)) {
        for (int64_t window : windowChoices()) {
          std::tie(tiles.tile0, tiles.tile1, tiles.tile2, tiles.window) =
              std::tuple(tile0, tile1, tile2, window);
          Schedule schedule(nest, tiles, target);
          if (schedule.points() > kOfferedPoints)
            continue;
          TileCost cost(nest, schedule);
          if (!misfit(schedule, cost).format)
            tilings.push_back({quickEstimate(schedule, cost), tiles});
        }
      }
    }
  }

  std::vector<Candidate> layouts;
  for (const ReduceConfig &tiling : pickVaried(tilings)) {
    Schedule tiled(nest, tiling, target);
    addLayouts(tiled, TileCost(nest, tiled), layouts);
  }
  std::vector<Config> configs;
  for (const ReduceConfig &parameters : pickVaried(layouts))
    configs.push_back(parameters.toConfig());
  if (exchange)
    configs.push_back(exchange->getConfig().toConfig());
  if (configs.empty())
    configs.push_back(ReduceConfig().toConfig());
  return configs;
}

llvm::Expected<std::unique_ptr<Space>>
ReduceScheduling::createSpace(Operation *op, const Target &target) const {
  return std::make_unique<ReduceSpace>(cast<kernel::ReduceOp>(op), target);
}
