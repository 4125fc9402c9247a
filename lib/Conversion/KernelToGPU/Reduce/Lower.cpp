// Builds the kernel of a kernel.reduce from its schedule.

#include "Lower.h"
#include "../Builder/NonFinite.h"
#include "Lowering.h"
#include "dnn/Schedule/Reduce/Cost.h"
#include "llvm/ADT/ScopeExit.h"

#include <cmath>

using namespace dnn;
using namespace dnn::reduce;

Lowering::Lowering(KernelBuilder &b, const Nest &nest, const Schedule &schedule)
    : b(b), nest(nest), schedule(schedule), op(nest.op),
      staged(nest.reducedCount) {
  if (op.getCombiner())
    reducer.emplace(b, nest);
  for (const Nest::Operand &operand : nest.operands)
    held.emplace_back(b, operand);
  Index thread = b.threadId();
  int64_t fast = schedule.rows ? schedule.lanes : schedule.columns;
  column = thread % fast;
  // What a whole wave shares can come through the scalar cache.
  lane = b.target.isAMD() && nest.isNormLike() && fast % b.target.waveSize == 0
             ? b.waveId() / (fast / b.target.waveSize)
             : thread / fast;
  if (schedule.rows)
    std::swap(column, lane);
}

SmallVector<Index, 0> Lowering::indicesAt(AffineMap map,
                                          ArrayRef<Index> loops) {
  SmallVector<Index, 0> indices;
  for (AffineExpr expression : map.getResults())
    indices.push_back(
        evaluate(expression, loops, b.context().sizes(nest.indexSymbols)));
  return indices;
}

Values Lowering::callRegion(Region &region, Values arguments,
                            ArrayRef<Index> indices) {
  if (region.empty())
    return arguments;
  for (const Index &index : indices) {
    bool wide = region.getArgument(arguments.size()).getType().isInteger(64);
    arguments.push_back(wide ? b.i64(index) : b.i32(index));
  }
  return b.inlineRegion(region, arguments);
}

/// Copies the workgroup's slabs of every reduced input to LDS; gives the
/// thread's items.
Share Lowering::stage(const Index &workgroup) {
  ArrayRef<Items::Digit> digits = schedule.parallel.digits;
  unsigned loop = digits.back().loop;
  for (auto [term, copy] : llvm::zip(nest.reducedInputs(), staged)) {
    int64_t slab = slabElements(nest, term, loop);
    Index start = b.size(term.view.getOffset());
    int64_t elements = schedule.slabs * schedule.tiles[loop] * slab;
    copy = Staged::copy(b, b.bind(term.buffer), workgroup * elements + start,
                        elements, extent(loop) * slab + start);
  }
  b.barrier();

  return {schedule.parallel, schedule.repeat, [=, this](const Index &i) {
            Index item = column + i * schedule.columns;
            SmallVector<Index> values =
                digitsOf(minOf(item, schedule.itemsPerGroup - 1), digits);
            values.back() += workgroup * schedule.slabs;
            return originOf(schedule.parallel, values,
                            Predicate::inRange(item, schedule.itemsPerGroup));
          }};
}

/// Gives the loops and the reduced inputs' accesses at one tap of one output,
/// and where that point counts.
Predicate Lowering::readReduced(const TilePoint &output, const TilePoint &tap,
                                SmallVectorImpl<Index> &loops,
                                SmallVectorImpl<Access> &reads) {
  loops = loopsAt(output, tap);
  Predicate valid = tap.live;
  for (const Nest::Operand &term : nest.reducedInputs()) {
    reads.push_back(accessOf(term, loops));
    if (reads.size() > 1 || !op.getZeroPadded())
      valid &= reads.back().valid;
  }
  return valid;
}

/// Requests the elements of one step, and lists what it contributes in the
/// order of the first reduced input's elements, so that each is soon done with.
std::vector<Contribution>
Lowering::listContributions(const TilePoints &outputs, const TilePoints &window,
                            MutableArrayRef<Transfers> terms) {
  DenseMap<uint64_t, bool> vanishes;
  auto needsMask = [&](const Predicate::Check &check, ArrayRef<Access> reads) {
    uint64_t zeros = 0;
    for (auto [i, read] : llvm::enumerate(reads.take_front(32)))
      zeros |= uint64_t(llvm::is_contained(read.valid.checks(), check)) << i;
    auto [known, isNew] = vanishes.try_emplace(zeros);
    if (isNew) {
      known->second = nest.ignoresZeros(zeros, /*finite=*/true);
      multipliesPadding |=
          known->second && !nest.ignoresZeros(zeros, /*finite=*/false);
    }
    return !known->second;
  };

  std::vector<Contribution> contributions;
  SmallVector<Index, 0> loops;
  for (const TilePoint &tap : window) {
    for (auto [accumulator, output] : llvm::enumerate(outputs)) {
      SmallVector<Access, 2> reads;
      Predicate valid = readReduced(output, tap, loops, reads);
      if (valid.isNever() || output.live.isNever())
        continue;
      Contribution &next = contributions.emplace_back();
      next.accumulator = accumulator;
      next.indices = indicesAt(nest.bodyIndices, loops);
      for (auto [term, read] : llvm::zip(terms, reads))
        next.elements.push_back(term.add(read));
      // What an output past the end accumulates is never stored.
      for (const Predicate::Check &check : valid.checks())
        if (!llvm::is_contained(output.live.checks(), check) &&
            needsMask(check, reads))
          next.valid &= Predicate::inRange(check.value, check.limit);
    }
  }
  if (!reducer->keepsPosition())
    llvm::stable_sort(contributions, [&](const auto &x, const auto &y) {
      return terms.front().placeOf(x.elements.front()) <
             terms.front().placeOf(y.elements.front());
    });
  return contributions;
}

/// Folds `window` into `sofar`, where an empty accumulator is the identity.
Partials Lowering::step(const TilePoints &outputs, const TilePoints &window,
                        Partials sofar) {
  std::vector<Transfers> passing, &terms = schedule.keepsRow ? row : passing;
  terms.clear();
  for (const Nest::Operand &term : nest.reducedInputs())
    terms.push_back(readsOf(term));
  std::vector<Contribution> contributions =
      listContributions(outputs, window, terms);
  for (auto [term, copy] : llvm::zip(terms, staged))
    term.load(copy);

  std::map<std::pair<std::vector<unsigned>, std::vector<Index>>, Partial> known;
  auto evaluate = [&](const Contribution &next) {
    Partial &value =
        known[{ArrayRef(next.elements).vec(), ArrayRef(next.indices).vec()}];
    if (value.empty()) {
      Values elements;
      for (auto [term, element] : llvm::zip(terms, next.elements))
        elements.push_back(term.get(element));
      value = callRegion(op.getBody(), elements, next.indices);
    }
    return value;
  };
  auto add = [&](Partial &accumulator, const Partial &value) {
    accumulator =
        accumulator.empty() ? value : reducer->combine(accumulator, value);
  };

  if (reducer->keepsPosition()) {
    auto position =
        dyn_cast<BlockArgument>(op.getBody().front().back().getOperand(1));
    std::vector<ArgCandidates> windows(outputs.size());
    for (const Contribution &next : contributions) {
      ArgCandidate &candidate = windows[next.accumulator].emplace_back();
      candidate.part = evaluate(next);
      if (!next.valid.isAlways())
        candidate.valid = b.condition(next.valid);
      if (position && position.getArgNumber() >= nest.reducedCount)
        candidate.position =
            next.indices[position.getArgNumber() - nest.reducedCount];
    }
    for (auto [accumulator, winner] :
         llvm::zip(sofar, reducer->winners(windows)))
      add(accumulator, winner);
    return sofar;
  }
  // A window is short, and a chain keeps its products fused and its values
  // short-lived. Anything else is a tree.
  std::vector<Tree> trees(outputs.size());
  std::vector<SmallVector<Sample>> samples(outputs.size());
  for (const Contribution &next : contributions) {
    Partial value = evaluate(next);
    Value valid = next.valid.isAlways() ? Value() : b.condition(next.valid);
    if (reducer->isSample(value)) {
      samples[next.accumulator].push_back({value.front(), valid});
      continue;
    }
    value = reducer->masked(value, valid);
    if (nest.taps.empty())
      trees[next.accumulator].add(*reducer, value);
    else
      add(sofar[next.accumulator], value);
  }
  for (auto [accumulator, tree, list] : llvm::zip(sofar, trees, samples))
    if (!list.empty())
      add(accumulator, reducer->ofSamples(list));
    else if (accumulator.empty() || !tree.empty())
      add(accumulator, tree.total(*reducer));
  return sofar;
}

Index Lowering::stepCount() {
  return ceilDiv(countOf(schedule.reduced),
                 schedule.lanes * schedule.unroll * schedule.split);
}

Index Lowering::firstItemOf(const Index &step) {
  // Threads that the layout leaves over repeat the last lane's work.
  return (step * schedule.split + part) * (schedule.lanes * schedule.unroll) +
         minOf(lane, schedule.lanes - 1);
}

/// What reduce() gives for one output, from the points that count alone.
Value Lowering::exactSum(const TilePoint &output) {
  int64_t perStep = schedule.unroll * schedule.reduced.points;
  return sumTerms(b, stepCount() * perStep, [&](const Index &number) {
    TilePoint tap =
        pointOf(shareOf(schedule.reduced, firstItemOf(number / perStep),
                        schedule.unroll, schedule.lanes, /*clamp=*/false),
                number % perStep);
    SmallVector<Index, 0> loops;
    SmallVector<Access, 2> reads;
    Predicate counts = readReduced(output, tap, loops, reads);
    Values elements;
    for (auto [term, read] : llvm::zip(nest.reducedInputs(), reads))
      elements.push_back(
          b.load(b.bind(term.buffer), read.offset, 1, read.valid));
    Value value =
        callRegion(op.getBody(), elements, indicesAt(nest.bodyIndices, loops))
            .front();
    return b.select(b.condition(counts), value, b.zero(value.getType()));
  });
}

Partials Lowering::reduce(const TilePoints &outputs) {
  Index steps = stepCount();
  auto stepAt = [&](const Index &number, const Partials &sofar) {
    return withItems(schedule.reduced, firstItemOf(number), schedule.unroll,
                     schedule.lanes, /*clamp=*/false, [&](const Share &window) {
                       return Reducer::flatten(
                           step(outputs, pointsOf(window), sofar));
                     });
  };
  if (schedule.mostSteps == 1)
    return reducer->unflatten(stepAt(0, Partials(outputs.size())));

  hold(outputs, [&](size_t i) {
    return i < nest.reducedCount && schedule.outlastsSteps(nest.operands[i]);
  });
  Values identities =
      Reducer::flatten(Partials(outputs.size(), reducer->identity()));
  auto loopFrom = [&](const Index &first, const Index &count) {
    return b.loop(count, identities, [&](const Index &i, ValueRange carried) {
      return stepAt(first + i, reducer->unflatten(carried));
    });
  };
  if (!schedule.sumsInBlocks(nest))
    return reducer->unflatten(loopFrom(0, steps));

  // About the root of the steps; a dynamic count has one round of Newton's.
  int64_t root = std::ceil(std::sqrt(schedule.steps));
  int64_t guess = std::max<int64_t>(root, 32);
  Index block = steps.isConstant() ? root : (steps / guess + guess + 1) / 2;
  return reducer->unflatten(b.loop(
      ceilDiv(steps, block), identities,
      [&](const Index &i, ValueRange carried) {
        Partials sums = reducer->unflatten(carried);
        Values next = loopFrom(i * block, minOf(steps - i * block, block));
        for (auto [sum, more] : llvm::zip(sums, reducer->unflatten(next)))
          sum = reducer->combine(sum, more);
        return Reducer::flatten(sums);
      }));
}

std::vector<Values> Lowering::finish(const TilePoints &outputs,
                                     const Partials &results) {
  std::vector<Values> passed(outputs.size());
  std::vector<Transfers> reads, writes;
  std::vector<SmallVector<unsigned>> elements(outputs.size());
  for (const Nest::Operand &input : nest.inputs()) {
    Transfers &read = reads.emplace_back(readsOf(input));
    for (auto [point, numbers] : llvm::zip(outputs, elements))
      numbers.push_back(read.add(accessOf(input, point.loops)));
    read.load();
  }
  for (const Nest::Operand &output : nest.outputs())
    writes.emplace_back(b, output);

  for (auto [point, result, numbers, rest] :
       llvm::zip(outputs, results, elements, passed)) {
    if (point.live.isNever())
      continue;
    Values arguments(result.begin(), result.end());
    for (auto [read, number] : llvm::zip(reads, numbers))
      arguments.push_back(read.get(number));
    Values values = callRegion(op.getEpilogue(), arguments,
                               indicesAt(nest.epilogueIndices, point.loops));
    rest.assign(values.begin() + writes.size(), values.end());
    SmallVector<Index, 0> loops = point.loops;
    if (nest.splitLoop)
      loops[*nest.splitLoop] = part;
    for (auto [output, write, value] :
         llvm::zip(nest.outputs(), writes, values)) {
      Access place = accessOf(output, loops);
      place.valid &= point.live;
      write.add(place, value);
    }
  }
  b.when(schedule.maps ? Predicate::equal(lane, 0) : Predicate(), [&] {
    for (Transfers &write : writes)
      write.store();
  });
  return passed;
}

void Lowering::computeOutputs(const Share &share) {
  TilePoints outputs = pointsOf(share);
  if (!reducer) {
    finish(outputs, Partials(outputs.size()));
    return;
  }
  std::vector<Transfers> outer = held;
  llvm::scope_exit release([&] { held.swap(outer); });
  Partials own = reduce(outputs);
  if (std::exchange(multipliesPadding, false)) {
    Values sums = Reducer::flatten(own);
    own =
        reducer->unflatten(repairNans(b, sums, sums, [&](const Index &number) {
          return exactSum(pointOf(share, number));
        }));
  }
  Partials results = reducer->acrossLanes(own, schedule, column, lane);
  if (schedule.maps)
    return map(outputs, finish(outputs, results));
  b.when(Predicate::equal(lane, 0), [&] { finish(outputs, results); });
}

void Lowering::hold(const TilePoints &outputs,
                    function_ref<bool(size_t)> wanted) {
  std::optional<TilePoints> window;
  for (auto [i, operand] : llvm::enumerate(nest.operands)) {
    if (nest.isWritten(i) || !wanted(i))
      continue;
    if (!window)
      window =
          pointsOf(shareOf(schedule.reduced, firstItemOf(0), schedule.unroll,
                           schedule.lanes, /*clamp=*/false));
    for (const TilePoint &output : outputs)
      for (const TilePoint &tap : *window)
        held[i].add(accessOf(operand, loopsAt(output, tap)));
    held[i].load();
  }
}

void Lowering::sweep(const Share &share) {
  hold(pointsOf(share),
       [&](size_t i) { return schedule.outlastsTurns(nest.operands[i]); });
  unsigned loop = schedule.swept->loop;
  Size distance = schedule.swept->size * schedule.tiles[loop];
  Index turns = b.size(ceilDiv(nest.sizes[loop], distance));
  b.loop(turns, {}, [&](const Index &i, ValueRange) {
    Index turn = b.indexBelow(turns - 1 - i, turns, /*uniform=*/true);
    computeOutputs({share.items, share.count, [&](const Index &item) {
                      TilePoint origin = share.origin(item);
                      origin.loops[loop] += turn * b.size(distance);
                      return origin;
                    }});
    if (schedule.ldsPartials > 1)
      b.barrier();
    return Values();
  });
}

void Lowering::run() {
  Index groups = ceilDiv(countOf(schedule.parallel), schedule.itemsPerGroup);
  b.forEachWorkgroup(groups * schedule.split, [&](Index number) {
    // Other kernels start at the front of a tensor. One that maps it starts at
    // the back, so each finds in the cache what the one before touched last.
    if (!reducer || schedule.maps)
      number = b.indexBelow(groups - 1 - number, groups, /*uniform=*/true);
    // Neighbouring workgroups read neighbouring memory.
    bool partsFirst =
        schedule.rows || (schedule.split == 1 && !groups.isConstant());
    Index workgroup = partsFirst ? number / schedule.split : number % groups;
    part = partsFirst ? number % schedule.split : number / groups;
    if (schedule.stage)
      return computeOutputs(stage(workgroup));
    Index first = workgroup * schedule.itemsPerGroup + column;
    if (schedule.swept)
      return sweep(shareOf(schedule.parallel, first, schedule.repeat,
                           schedule.columns, /*clamp=*/true));
    // Lanes that must combine cannot take different branches.
    if (schedule.lanes > 1)
      return computeOutputs(shareOf(schedule.parallel, first, schedule.repeat,
                                    schedule.columns, /*clamp=*/true));
    withItems(schedule.parallel, first, schedule.repeat, schedule.columns,
              /*clamp=*/true, [&](const Share &outputs) {
                computeOutputs(outputs);
                return Values();
              });
  });
}

void dnn::lowerReduce(const KernelSite &site, const Config &config) {
  Nest nest(cast<kernel::ReduceOp>(site.op));
  Schedule schedule(nest, ReduceConfig::from(config), site.target);
  std::unique_ptr<KernelBuilder> b =
      KernelBuilder::create(site, schedule.threads);
  if (std::optional<Exchange> exchange = Exchange::find(nest);
      exchange && schedule.stage) {
    buildExchange(*b, nest, *exchange);
    return b->finish();
  }
  Lowering(*b, nest, schedule).run();
  if (!site.op->hasAttr(kernel::kUncappedAttrName))
    b->setResidentWorkgroups(chooseRegisterCap(nest, schedule, site.target));
  // A copy or a maximum stays in 16 bits, which this would hide.
  if (!site.target.isAMD() &&
      (nest.op.getCombiner() == kernel::Combiner::Sum || nest.hasTuples()))
    b->widenBf16FromWords();
  b->finish();
}
