// wgmma and mma.sync. Each warp multiplies its own 16 rows.
#include "Machine.h"

#include <algorithm>
#include <cstring>

namespace ptxsim {
namespace {

constexpr unsigned warpsPerGroup = 4, warpRows = 16, maxColumns = 256;
/// Every wgmma is this deep, whatever its type.
constexpr unsigned depthBytes = 32;

/// An operand, by k and then by its m or n. Every input value is exact in f32,
/// and so is a sum of 32 products of 8-bit integers.
using Panel = float[depthBytes][maxColumns];

/// Widens the elements of one input type.
class Widener {
public:
  explicit Widener(Type type) : bytes(type.bytes()) {
    if (bytes == 4)
      return;
    if (bytes != 1 && bytes != 2)
      fail(Status::InvalidPtx, "the simulator multiplies no matrices of ",
           type.bits, "-bit elements");
    static std::map<std::pair<int, int>, std::vector<float>> tables;
    std::vector<float> &values = tables[{type.kind, type.mantissaBits}];
    for (uint64_t raw = values.size(); raw <= lowBits(type.bits); ++raw)
      values.push_back(type.isFloat() ? type.decode(raw)
                                      : double(int64_t(type.extend(raw))));
    table = values.data();
  }

  /// Widens `size` bytes to `to[0]`, `to[stride]` and so on.
  void operator()(const void *data, unsigned size, float *to,
                  size_t stride) const {
    const auto *from = static_cast<const uint8_t *>(data);
    for (const uint8_t *end = from + size; from < end;
         from += bytes, to += stride) {
      if (bytes == 4) {
        // tf32 ignores the low 13 bits.
        uint32_t word;
        std::memcpy(&word, from, 4);
        *to = asFloat(word & ~lowBits(13));
      } else {
        *to = table[bytes == 1 ? from[0] : from[0] | from[1] << 8];
      }
    }
  }

  unsigned bytes;

private:
  const float *table = nullptr;
};

/// Lane l holds, in register i, 4 bytes along k of row l/4. Registers take
/// turns among `rowGroups` groups of 8 rows, and then move on by 16 bytes.
void readFragment(Warp &warp, const std::vector<Reg> &regs, unsigned rowGroups,
                  const Widener &widen, Panel &panel) {
  for (unsigned i = 0; i < regs.size(); ++i) {
    for (unsigned lane = 0; lane < warpSize; ++lane) {
      unsigned k = (i / rowGroups * 16 + lane % 4 * 4) / widen.bytes;
      widen(&warp.row(regs[i])[lane], 4,
            &panel[k][i % rowGroups * 8 + lane / 4], maxColumns);
    }
  }
}

/// A shared memory matrix descriptor. The matrix is made of groups of 8 lines;
/// a line is as long as the swizzle and runs along the contiguous axis.
struct Descriptor {
  explicit Descriptor(uint64_t bits)
      : start((bits & 0x3fff) << 4), leading((bits >> 16 & 0x3fff) << 4),
        stride((bits >> 32 & 0x3fff) << 4),
        lineBytes(bits >> 62 ? 256 >> (bits >> 62) : 16) {
    if (bits >> 49 & 7)
      fail(Status::NotSupported,
           "the simulator does not model a descriptor's base offset");
  }

  /// K-major: the address of `byte` along k in row `row` of m or n.
  uint32_t kMajor(unsigned row, unsigned byte) const {
    uint32_t along = lineBytes == 16 ? byte / 16 * leading : byte;
    return swizzle(start + row / 8 * stride + row % 8 * lineBytes + along,
                   lineBytes);
  }

  /// MN-major: the address of `byte` along m or n at depth `k`.
  uint32_t mnMajor(unsigned k, unsigned byte) const {
    auto [nextLine, nextGroup] = lineBytes == 16 ? std::pair(stride, leading)
                                                 : std::pair(leading, stride);
    return swizzle(start + byte / lineBytes * nextLine + byte % lineBytes +
                       k / 8 * nextGroup + k % 8 * lineBytes,
                   lineBytes);
  }

  uint32_t start, leading, stride, lineBytes;
};

/// Reads rows `first` to `first + count` of m or n, and pins them.
void readShared(Warp &warp, Reg reg, bool transposed, unsigned first,
                unsigned count, const Widener &widen, Panel &panel) {
  Descriptor descriptor(warp.uniform(reg, allLanes, 64));
  auto chunk = [&](uint32_t offset) {
    return warp.block->shared.pin(offset, warp.openWgmmaGroup);
  };
  if (transposed) {
    for (unsigned k = 0; k < depthBytes / 2; ++k)
      for (unsigned row = 0; row < count; row += 8)
        widen(chunk(descriptor.mnMajor(k, (first + row) * 2)), 16,
              &panel[k][row], 1);
    return;
  }
  for (unsigned row = 0; row < count; ++row)
    for (unsigned byte = 0; byte < depthBytes; byte += 16)
      widen(chunk(descriptor.kMajor(first + row, byte)), 16,
            &panel[byte / widen.bytes][row], maxColumns);
}

/// What wgmma and mma.sync share: a 16 x n x k product and its accumulator.
struct Product {
  Product(Statement &s, unsigned rows)
      : saturate(s.take("satfinite")), result(s.takeType()),
        widenA(s.takeType()), widenB(s.takeType()) {
    k = depthBytes / widenA.bytes;
    if (!takeShape(s, rows)) {
      k /= 2;
      if (!takeShape(s, rows))
        s.reject("no such shape for these types");
    }
    if (widenA.bytes != widenB.bytes)
      s.reject("the inputs differ in size");
    d = s.vector(0, n * result.bytes() / 8);
  }

  bool takeShape(Statement &s, unsigned rows) {
    for (n = 8; n <= maxColumns; n += 8)
      if (s.take(join("m", rows, "n", n, "k", k)))
        return true;
    return false;
  }

  /// d = sign * a * b, plus `c` if it is given. In each 8 columns, lane l holds
  /// columns 2(l%4) and the next, of row l/4 and then of row l/4 + 8.
  void accumulate(Warp &warp, const Panel &a, const Panel &b, float sign,
                  const std::vector<Reg> *c) const {
    float sums[warpRows][maxColumns];
    for (unsigned row = 0; row < warpRows; ++row) {
      for (unsigned column = 0; column < n; column += 8) {
        float eight[8] = {};
        for (unsigned depth = 0; depth < k; ++depth)
          for (unsigned i = 0; i < 8; ++i)
            eight[i] += a[depth][row] * b[depth][column + i];
        std::memcpy(&sums[row][column], eight, sizeof eight);
      }
    }
    unsigned perReg = 4 / result.bytes();
    for (unsigned i = 0; i < d.size(); ++i) {
      unsigned element = i * perReg;
      uint64_t *to = warp.row(d[i]);
      const uint64_t *from = c ? warp.row((*c)[i]) : nullptr;
      for (unsigned lane = 0; lane < warpSize; ++lane)
        to[lane] = add(from ? from[lane] : 0, sign,
                       &sums[lane / 4 + element / 2 % 2 * 8]
                            [element / 4 * 8 + lane % 4 * 2 + element % 2]);
    }
  }

  uint64_t add(uint64_t old, float sign, const float *sums) const {
    if (result.isF32())
      return asBits(asFloat(old) + sign * sums[0]);
    if (result.isFloat())
      return result.encode(result.decode(old) + sign * sums[0]) |
             result.encode(result.decode(old >> 16) + sign * sums[1]) << 16;
    int64_t sum = int32_t(old) + int64_t(sums[0]);
    return saturate ? std::clamp<int64_t>(sum, INT32_MIN, INT32_MAX) : sum;
  }

  bool saturate;
  Type result;
  Widener widenA, widenB;
  unsigned n = 0, k = 0;
  std::vector<Reg> d;
};

Action decodeMma(Statement &s) {
  s.convergeWarp();
  s.require({"row"});
  s.require({"col"});
  Product product(s, warpRows);
  if (product.n != 8 || s.takeType().bits != product.result.bits)
    s.reject("the simulator has only m16n8 shapes with one accumulator type");
  unsigned chunks = product.k * product.widenA.bytes / 16;
  return [=, a = s.vector(1, 2 * chunks), b = s.vector(2, chunks),
          c = s.vector(3, product.d.size())](Warp &warp, Mask) {
    Panel left, right;
    readFragment(warp, a, 2, product.widenA, left);
    readFragment(warp, b, 1, product.widenB, right);
    product.accumulate(warp, left, right, 1, &c);
  };
}

Warp *warpgroupOf(Warp &warp) {
  unsigned first = warp.index / warpsPerGroup * warpsPerGroup;
  if (first + warpsPerGroup > warp.block->warps.size() ||
      warp.alive != allLanes)
    fail(Status::IllegalInstruction, "wgmma needs a whole warpgroup");
  return &warp.block->warps[first];
}

Action decodeWgmmaMultiply(Statement &s) {
  s.instruction.role = Instruction::Wgmma;
  Product product(s, warpRows * warpsPerGroup);
  bool isFloat = product.result.isFloat(),
       canTranspose = product.widenA.bytes == 2;
  if (product.k * product.widenA.bytes != depthBytes ||
      (!isFloat && product.n > 32 && product.n % 16))
    s.reject("no such shape for these types");
  bool aInRegisters = s.operand(1).kind == Operand::Vector;
  size_t operands =
      4 + (isFloat ? 2 : 0) + (canTranspose ? 2 - aInRegisters : 0);
  if (s.operands.size() != operands)
    s.reject("expected ", operands, " operands");
  float sign = isFloat ? s.literal(4) * s.literal(5) : 1;
  bool transposeA = canTranspose && !aInRegisters && s.literal(6);
  bool transposeB = canTranspose && s.literal(operands - 1);
  return [=, a = s.vector(1, aInRegisters ? 4 : 1), b = s.reg(2),
          keep = s.reg(3)](Warp &warp, Mask) {
    unsigned firstRow = (&warp - warpgroupOf(warp)) * warpRows;
    if (!warp.wgmmaFenced)
      fail(Status::LaunchFailed, "no wgmma.fence precedes the first wgmma");
    Panel left, right;
    if (aInRegisters)
      readFragment(warp, a, 2, product.widenA, left);
    else
      readShared(warp, a[0], transposeA, firstRow, warpRows, product.widenA,
                 left);
    readShared(warp, b, transposeB, 0, product.n, product.widenB, right);
    product.accumulate(warp, left, right, sign,
                       warp.uniform(keep, allLanes, 1) ? &product.d : nullptr);
    warp.producer.resize(warp.block->cluster->launch.kernel->registerRows);
    for (Reg reg : product.d)
      warp.producer[reg] = warp.wgmmaCommitted + 1;
  };
}

/// A group is the whole warpgroup's: after its wait, one thread may release a
/// buffer for all four warps, as CUTLASS's pipelines do.
void waitForGroups(Warp &warp, int64_t allowed) {
  int64_t due = warp.wgmmaCommitted - allowed;
  Warp *members = warpgroupOf(warp);
  for (Warp *member = members; member < members + warpsPerGroup; ++member)
    if (member->wgmmaCommitted < due)
      return warp.stall("the wgmmas of the other warps of its warpgroup");
  for (Warp *member = members; member < members + warpsPerGroup; ++member) {
    for (; member->wgmmaRetired < due; ++member->wgmmaRetired) {
      warp.block->shared.unpin(member->wgmmaGroups.front());
      member->wgmmaGroups.pop_front();
    }
  }
}

Action decodeWgmma(Statement &s) {
  s.convergeWarp();
  if (s.take("fence"))
    return [](Warp &warp, Mask) { warp.wgmmaFenced = true; };
  if (s.take("commit_group"))
    return [](Warp &warp, Mask) {
      warp.wgmmaGroups.emplace_back().swap(warp.openWgmmaGroup);
      ++warp.wgmmaCommitted;
    };
  if (s.take("wait_group"))
    return [allowed = s.literal(0)](Warp &warp, Mask) {
      waitForGroups(warp, allowed);
    };
  s.require({"mma_async"});
  return decodeWgmmaMultiply(s);
}

} // namespace

Action decodeMatrix(Statement &s) {
  if (s.name == "wgmma")
    return decodeWgmma(s);
  return s.name == "mma" ? decodeMma(s) : Action();
}

} // namespace ptxsim
