// Chooses what to evaluate of a graph, and evaluates it.

#include "Graph.h"

#include "llvm/ADT/STLExtras.h"

namespace dnn::reference {

const Node *Graph::add(ScalarType type, Shape shape,
                       std::unique_ptr<Operator> op, Nodes operands) {
  bool grown = (op && op->grows()) ||
               llvm::any_of(operands, [](const Node *n) { return n->grown; });
  nodes.push_back(std::make_unique<Node>(Node{
      nodes.size(), type, std::move(shape), std::move(op), operands, grown}));
  return nodes.back().get();
}

Graph::Plan Graph::plan(llvm::ArrayRef<Selection> samples) const {
  Plan needed(nodes.size());
  auto need = [&](const Node *node, const Selection &selection) {
    std::optional<Selection> &known = needed[node->id];
    if (!known) {
      known = selection;
      return;
    }
    for (auto [picks, more] : llvm::zip_equal(*known, selection))
      picks.add(more);
  };
  for (auto [result, sample] : llvm::zip_equal(results, samples))
    need(result.node, sample);
  for (const auto &node : llvm::reverse(nodes))
    if (needed[node->id])
      for (auto [index, operand] : llvm::enumerate(node->operands))
        need(operand, node->op->needs(*node, index, *needed[node->id]));
  return needed;
}

/// Up to three coordinates at each end, where padding and ragged tiles are, and
/// one from each of the equal stretches between them.
static Picks pickSome(int64_t extent, int64_t count, uint64_t seed) {
  if (count >= extent)
    return Picks(extent);
  std::vector<int64_t> coordinates;
  int64_t border = std::clamp<int64_t>(count / 4, 1, 3);
  for (int64_t i = 0; i < border; ++i)
    coordinates.insert(coordinates.end(), {i, extent - 1 - i});
  int64_t inner = extent - 2 * border, stretches = count - 2 * border;
  for (int64_t i = 0; i < stretches; ++i) {
    int64_t begin = inner * i / stretches, end = inner * (i + 1) / stretches;
    coordinates.push_back(border + begin + mix(seed, i) % (end - begin));
  }
  return {extent, std::move(coordinates)};
}

std::vector<Selection> Graph::chooseSamples(double maxWork,
                                            uint64_t seed) const {
  auto sample = [&](int64_t count) {
    std::vector<Selection> samples(results.size());
    for (auto [result, selection] : llvm::zip_equal(results, samples))
      for (auto [axis, extent] : llvm::enumerate(result.node->shape)) {
        // Channels are cheap, as they share their reads, and map to lanes.
        bool channels = axis == 1 && result.node->shape.size() > 2 && count > 2;
        selection.push_back(
            pickSome(extent, channels ? 8 * count : count, mix(seed, axis)));
      }
    return samples;
  };
  auto work = [&](llvm::ArrayRef<Selection> samples) {
    double sum = 0;
    Plan needed = plan(samples);
    for (auto [node, wanted] : llvm::zip_equal(nodes, needed))
      if (node->op && wanted)
        sum += node->op->work(*node, *wanted) +
               kElementCost * countElements(*wanted);
    return sum;
  };

  // Where even the corners are dear, more elements may cost little extra.
  std::vector<Selection> best = sample(2);
  maxWork = std::max(maxWork, 1.5 * work(best));
  if (auto all = sample(int64_t{1} << 40); work(all) <= maxWork)
    return all;
  for (int64_t count = 3;; count += (count + 7) / 8) {
    std::vector<Selection> larger = sample(count);
    if (work(larger) > maxWork)
      return best;
    best = std::move(larger);
  }
}

/// Fusion decides whether a value is rounded to its type, so both are allowed.
static void allowRounding(ScalarType type, Values &values) {
  Rounding round(type.storage);
  for (Range &range : values.getRanges())
    if (type.isFloat()) {
      range = inRegister(range);
      range = hull(range, round(range));
    } else {
      range = wrap(range, type.integerBits);
    }
}

/// The `sample` of `values`, as memory holds it.
static Values store(ScalarType type, const Values &values,
                    const Selection &sample) {
  Rounding round(type.storage);
  Values stored(sample);
  visitInParallel(sample, [&](int64_t place, const Coordinates &at) {
    Range range = values.get(values.offset(at));
    stored[place] = type.isFloat() ? round(range) : range;
  });
  return stored;
}

std::vector<Values>
Graph::evaluate(llvm::ArrayRef<const rt::HostTensor *> arguments,
                llvm::ArrayRef<Selection> samples,
                const Numerics &numerics) const {
  Plan needed = plan(samples);
  std::vector<size_t> lastUse(nodes.size());
  for (const auto &node : nodes)
    for (const Node *operand : node->operands)
      lastUse[operand->id] = node->id;

  std::vector<Values> values(nodes.size()), stored(results.size());
  for (const auto &node : nodes) {
    if (!needed[node->id])
      continue;
    Values &own = values[node->id];
    if (node->op) {
      std::vector<Values *> operands;
      operands.reserve(node->operands.size());
      for (const Node *operand : node->operands)
        operands.push_back(&values[operand->id]);
      own = Values(*needed[node->id]);
      node->op->evaluate(*node, operands, numerics, own);
      allowRounding(node->type, own);
    } else {
      own = Values(*arguments[node->id]);
    }

    for (size_t i = 0; i < results.size(); ++i)
      if (results[i].node == node.get())
        stored[i] = store(node->type, own, samples[i]);
    for (const Node *operand : node->operands)
      if (lastUse[operand->id] == node->id)
        values[operand->id] = Values();
  }
  return stored;
}

} // namespace dnn::reference
