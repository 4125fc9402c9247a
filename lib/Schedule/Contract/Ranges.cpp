// The range of each field of a config.

#include "dnn/Schedule/Contract/Schedule.h"
#include "dnn/Support/Error.h"

using namespace dnn;
using namespace dnn::contract;

constexpr int kMostSplits = 1 << 16, kMostWorkgroups = 1 << 12;

Size contract::neededSplit(const Contraction &c) {
  constexpr int64_t kLongestSum = 1 << 16;
  if (!c.target.quirks.truncatesProducts || c.mma.kind == MmaKind::Lanewise ||
      c.accumulator.isInteger() || c.pieces > 1)
    return 1;
  return minOf(ceilDiv(c.sizeOf(c.ordersK.front()), kLongestSum), kMostSplits);
}

int contract::leastSplit(const Contraction &c) {
  Size needed = neededSplit(c);
  return std::max<int>(needed.typical(), needed.range(c.facts).max > 1 ? 2 : 1);
}

llvm::Error contract::checkRanges(const Contraction &c,
                                  const ContractConfig &f) {
  bool hopper = c.usesWarpgroups();
  auto paddable = [](const Loops &loops) {
    return std::max<int>(loops.size() - 1, 0);
  };
  struct Range {
    StringRef name;
    int value, least, most;
  };
  for (auto [name, value, least, most] : std::initializer_list<Range>{
           {"tile_m", f.tile_m, 8, 512},
           {"tile_n", f.tile_n, 4, 512},
           {"tile_k", f.tile_k, 1, 256},
           {"waves_m", f.waves_m, 1, hopper ? 4 : 16},
           {"waves_n", f.waves_n, 1, hopper ? 4 : 16},
           {"direct", f.direct, 0,
            c.target.isAMD() && c.target.directLoadBytes == 16},
           {"stages", f.stages, hopper || f.direct ? 2 : 1,
            hopper     ? 12
            : f.direct ? 4
                       : 2},
           {"split_k", f.split_k, leastSplit(c), kMostSplits},
           {"stream_k", f.stream_k, 0, f.split_k == 1 ? kMostWorkgroups : 0},
           {"k_order", f.k_order, 0, int(c.ordersK.size()) - 1},
           {"pad_k", f.pad_k, 1, f.pad_k_loops ? 256 : 1},
           {"patch", f.patch, 0, int(c.slides.size())},
           {"pad_k_loops", f.pad_k_loops, 0,
            paddable(c.ordersK.front()) - (c.sumsSlides() ? 0 : f.patch)},
           {"pad_n", f.pad_n, 1, f.pad_n_loops ? 256 : 1},
           {"pad_n_loops", f.pad_n_loops, 0, paddable(c.operands[N].loops)},
           {"band", f.band, 0, 1024},
           {"by_die", f.by_die, 0, c.target.dies > 1},
           {"interleave", f.interleave, 0,
            c.mma.kind == MmaKind::MFMA && !f.direct},
           {"ping_pong", f.ping_pong, 0,
            c.mma.kind == MmaKind::MFMA && c.pieces == 1 && !f.interleave},
           {"moments", f.moments, 0,
            c.op.getMoments() && f.split_k == 1 && !f.stream_k},
           {"producers", f.producers, 1, hopper ? 3 : 1},
           {"resident", f.resident, 1, hopper ? 4 : 1},
           {"cluster_m", f.cluster_m, 1, hopper ? 2 : 1},
           {"cluster_n", f.cluster_n, 1, hopper && f.cluster_m == 1 ? 2 : 1}})
    if (value < least || value > most)
      return makeError(
          "expected {0} from {1} to {2} for this problem on {3}, got {4}", name,
          least, most, c.target.name, value);

  auto multiple = [](StringRef name, int value, int unit) {
    return value % unit
               ? makeError("expected {0} to be a multiple of {1}, got {2}",
                           name, unit, value)
               : llvm::Error::success();
  };
  // Integer wgmma has no odd multiples of 8 columns.
  int columns = hopper && c.accumulator.isInteger() ? 16 : c.mma.n;
  if (llvm::Error error = multiple("tile_m", f.tile_m, f.waves_m * c.mma.m))
    return error;
  if (llvm::Error error = multiple("tile_n", f.tile_n, f.waves_n * columns))
    return error;
  return multiple("tile_k", f.tile_k, c.granuleK());
}
