// The lane layouts and operand conventions of the wave multipliers.

#include "WaveProduct.h"

#include <numeric>

using namespace dnn;
using namespace dnn::contract;
using enum MultiplierKind;

WaveProduct::WaveProduct(KernelBuilder &b, const Plan &plan)
    : b(b), plan(plan), multiplier(plan.contraction().multiplier),
      lane(b.laneId()), repeats{plan.share(Rows) / multiplier.m,
                                plan.share(Columns) / multiplier.n},
      groups(depthGroups(multiplier)),
      rounds(plan.tiling.depth / (groups * plan.readWidth)),
      run(multiplier.kind == Lanewise
              ? std::gcd(repeats[Columns], 4)
              : multiplier.m * multiplier.n / b.target.waveSize) {
  origin[Rows] = b.waveId() / plan.waves[Columns] * plan.share(Rows);
  origin[Columns] = b.waveId() % plan.waves[Columns] * plan.share(Columns);
}

Values WaveProduct::zeros() const {
  Type sum = vectorOf(plan.contraction().accumulator,
                      multiplier.kind == Lanewise ? 1 : run);
  return Values(repeats[Rows] * repeats[Columns], b.zero(sum));
}

int WaveProduct::readCount() const {
  return rounds * (repeats[Rows] + repeats[Columns]) *
         llvm::divideCeil(plan.readWidth * plan.contraction().stagedBytes(),
                          16);
}

int WaveProduct::instructionCount() const {
  return repeats[Rows] * repeats[Columns] * plan.tiling.depth / multiplier.k;
}

Index WaveProduct::lineOf(Side side, int repeat) const {
  int n = multiplier.n;
  if (multiplier.kind == Lanewise)
    return origin[side] +
           (side == Rows ? repeat * multiplier.m + lane / n
                         : (repeat / run * n + lane % n) * run + repeat % run);
  // This undoes the interleaving of the result between the half-waves.
  if (multiplier.kind == WMMA11 && side == Columns)
    return origin[side] + repeat * n + lane % 2 * 8 + lane % 16 / 2;
  return origin[side] + repeat * n + lane % n;
}

Value WaveProduct::read(Side side, int repeat, int round,
                        const Index &stageOffset) const {
  const Feed &feed = plan.feeds[side];
  Index group = groups > 1 ? lane / multiplier.n : 0;
  Index depth = (group + round * groups) * plan.readWidth;
  Type element = storageType(plan.contraction().factors[side].stagedType);
  int piece = std::min(plan.readWidth, 16 / bytesOf(element));
  Values parts;
  for (int i = 0; i < plan.readWidth; i += piece)
    parts.push_back(
        b.loadShared(vectorOf(element, piece),
                     stageOffset + feed.offset +
                         feed.layout.offset(lineOf(side, repeat), depth + i)));
  return b.concat(parts);
}

Value WaveProduct::multiply(Value columns, Value rows, Value sum) const {
  StringRef name = multiplier.name;
  Type type = sum.getType();
  if (multiplier.kind == MFMA)
    return b.make(name, type,
                  {columns, rows, sum, b.i32(0), b.i32(0), b.i32(0)});
  if (multiplier.lhs == InputType::F32)
    return b.make("math.fma", type, {columns, rows, sum});
  Value no = b.integer(b.ops.getI1Type(), 0),
        isSigned = b.integer(b.ops.getI1Type(), 1);
  if (multiplier.kind == Lanewise)
    return b.intrinsic(name, type, {columns, rows, sum, /*clamp=*/no});
  if (multiplier.lhs == InputType::I8)
    return b.intrinsic(name, type,
                       {isSigned, columns, isSigned, rows, sum, /*clamp=*/no});
  return b.intrinsic(name, type, {columns, rows, sum});
}

Values WaveProduct::accumulate(ValueRange initial,
                               const Index &stageOffset) const {
  Values sums(initial);
  int width = multiplier.k / groups, parts = plan.readWidth / width;
  for (int round = 0; round < rounds; ++round) {
    // inputs[side][repeat * parts + part]
    Values inputs[2];
    for (Side side : kSides)
      for (int repeat = 0; repeat < repeats[side]; ++repeat) {
        Value vector = read(side, repeat, round, stageOffset);
        if (int bits = multiplier.packedBits)
          vector =
              b.bitcast(vector, vectorOf(b.ops.getIntegerType(bits),
                                         bytesOf(vector.getType()) * 8 / bits));
        int each = widthOf(vector.getType()) / parts;
        for (int part = 0; part < parts; ++part)
          inputs[side].push_back(b.slice(vector, part * each, each));
      }
    for (int part = 0; part < parts; ++part)
      for (int i = 0; i < repeats[Rows]; ++i)
        for (int j = 0; j < repeats[Columns]; ++j) {
          Value &sum = sums[i * repeats[Columns] + j];
          sum = multiply(inputs[Columns][j * parts + part],
                         inputs[Rows][i * parts + part], sum);
        }
  }
  return sums;
}

SmallVector<Fragment> WaveProduct::fragments(ValueRange sums, int row) const {
  SmallVector<Fragment> result;
  sums = sums.slice(row * repeats[Columns], repeats[Columns]);
  int n = multiplier.n, each = multiplier.kind == Lanewise ? run : 1;
  for (int j = 0; j < repeats[Columns]; j += each) {
    Index column = multiplier.kind == Lanewise
                       ? lineOf(Columns, j)
                       : origin[Columns] + j * n + lane / n * run;
    result.push_back(
        {lineOf(Rows, row), column, {b.concat(sums.slice(j, each))}});
  }
  return result;
}
