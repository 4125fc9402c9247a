// Asynchronous copies: cp.async, and bulk copies with and without a tensor map.
#include "Machine.h"
#include "TensorMap.h"

#include <algorithm>
#include <cstring>

namespace ptxsim {
namespace {

constexpr uint32_t chunkBytes = SharedMemory::chunkBytes;

/// Lands the cp.async copies of `lanes` for which `due(copies, lane)` holds.
template <typename Due>
void landCopies(Warp &warp, Mask lanes, Due due) {
  for (LaneCopies &copies : warp.copies) {
    for (Mask rest = copies.pending & lanes; rest; rest &= rest - 1) {
      unsigned lane = __builtin_ctz(rest);
      if (!due(copies, lane))
        continue;
      warp.block->shared.endWrite(copies.offset[lane], copies.data[lane],
                                  copies.bytes);
      copies.pending &= ~(Mask(1) << lane);
    }
  }
  while (!warp.copies.empty() && !warp.copies.front().pending)
    warp.copies.pop_front();
}

Action decodeLaneCopy(Statement &s) {
  bool bypassesL1 = s.require({"ca", "cg"}),
       hasPolicy = s.take("L2::cache_hint");
  s.ignoreCacheHints();
  Address to(s, 0, s.takeSpace()), from(s, 1, s.takeSpace());
  uint32_t bytes = s.literal(2);
  if (bytes != 16 && (bypassesL1 || (bytes != 4 && bytes != 8)))
    s.reject("cannot copy ", bytes, " bytes");
  size_t sizeOperand = s.operands.size() > 3u + hasPolicy ? 3 : 2;
  Reg sourceBytes = s.reg(sizeOperand);
  bool isIgnoreFlag = s.operand(sizeOperand).isPredicate;
  return [=](Warp &warp, Mask lanes) {
    LaneCopies &copies =
        warp.copies.emplace_back(LaneCopies{lanes, bytes, warp.copiesIssued++});
    warp.forEach(lanes, [&] {
      uint32_t valid = warp.at(sourceBytes);
      if (isIgnoreFlag)
        valid = valid & 1 ? 0 : bytes;
      if (valid > bytes)
        fail(Status::IllegalInstruction, "a source size of ", valid,
             " in a copy of ", bytes, " bytes");
      uint64_t source = warp.evaluate(from);
      if (valid && source % bytes)
        fail(Status::MisalignedAddress, "address ", Hex{source},
             " is not aligned to ", bytes, " bytes");
      if (valid)
        std::memcpy(copies.data[warp.lane],
                    warp.accessGlobal(source, valid, Access::Read), valid);
      copies.offset[warp.lane] = warp.locateShared(to, bytes).offset;
      copies.group[warp.lane] = warp.copyGroups[warp.lane];
      warp.block->shared.beginWrite(copies.offset[warp.lane], bytes);
    });
  };
}

Action decodeCopyArrive(Statement &s) {
  s.require({"arrive"});
  s.require({"b64"});
  bool counted = s.take("noinc");
  Address address(s, 0, s.takeSpace());
  return [=](Warp &warp, Mask lanes) {
    while (lanes) {
      // Lanes that name one barrier arrive together.
      warp.lane = __builtin_ctz(lanes);
      SharedLocation place = warp.locateShared(address, 8);
      Mask group = 0;
      warp.forEach(lanes, [&] {
        group |= Mask(warp.locateShared(address, 8).offset == place.offset)
                 << warp.lane;
      });
      lanes &= ~group;
      unsigned count = __builtin_popcount(group);
      place.block->mbarrier(place.offset).pending += counted ? 0 : count;
      auto complete = [=, &warp, issued = warp.copiesIssued] {
        landCopies(warp, group, [&](const LaneCopies &copies, unsigned) {
          return copies.serial < issued;
        });
        place.block->mbarrier(place.offset).arrive(count);
      };
      warp.block->cluster->deliveries.push_back({place, complete, false});
    }
  };
}

Action decodeLaneCopyFamily(Statement &s) {
  if (s.take("mbarrier"))
    return decodeCopyArrive(s);
  if (s.take("commit_group"))
    return [](Warp &warp, Mask lanes) {
      warp.forEach(lanes, [&] { ++warp.copyGroups[warp.lane]; });
    };
  int wait = s.takeOneOf({"wait_group", "wait_all"});
  if (wait < 0)
    return decodeLaneCopy(s);
  return [all = wait == 1, allowed = wait == 1 ? 0 : s.literal(0)](Warp &warp,
                                                                   Mask lanes) {
    landCopies(warp, lanes, [&](const LaneCopies &copies, unsigned lane) {
      return all || copies.group[lane] + allowed < warp.copyGroups[lane];
    });
  };
}

/// The global side of a bulk copy. In shared memory its rows follow one
/// another.
struct BulkShape {
  std::vector<TensorRow> rows;
  uint32_t rowBytes, swizzleBytes;
};
using ShapeReader = std::function<BulkShape(Warp &)>;

ShapeReader decodeLinearShape(Statement &s, size_t globalOperand) {
  return [address = Address(s, globalOperand, Space::Global),
          size = s.reg(2)](Warp &warp) {
    uint32_t bytes = warp.at(size);
    uint64_t start = warp.evaluate(address);
    if (start % chunkBytes || bytes % chunkBytes || bytes > sharedLimit)
      fail(Status::MisalignedAddress, "a bulk copy of ", bytes, " bytes at ",
           Hex{start});
    return BulkShape{{{start, 0, bytes}}, bytes, chunkBytes};
  };
}

ShapeReader decodeTensorShape(Statement &s, size_t globalOperand,
                              bool isStore) {
  unsigned rank = 1 + s.require({"1d", "2d", "3d", "4d", "5d"});
  bool im2col =
      s.takeOneOf({"tile", isStore ? "im2col_no_offs" : "im2col"}) == 1;
  Address address(s, globalOperand, Space::Generic);
  std::vector<Reg> coordinates = s.operand(globalOperand).elements, offsets;
  if (coordinates.size() != rank || (im2col && rank < 3))
    s.reject("the coordinates do not match the rank");
  if (im2col && !isStore)
    offsets = s.vector(3, rank - 2);
  return [=](Warp &warp) {
    if (warp.evaluate(address) >> 32 == windowOf(Space::Local) >> 32)
      fail(Status::IllegalAddress, "the tensor map is a local copy; its "
                                   "parameter must be grid_constant");
    TensorMap map = TensorMap::read(
        warp.access(address, TensorMap::storageBytes, Access::Read), rank,
        im2col);
    int64_t start[TensorMap::maxRank];
    uint16_t shifts[TensorMap::maxRank] = {};
    for (unsigned axis = 0; axis < rank; ++axis) {
      start[axis] = int32_t(warp.at(coordinates[axis]));
      if (isStore && start[axis] < 0)
        fail(Status::IllegalInstruction,
             "a tensor store starts at the negative coordinate ", start[axis]);
    }
    for (unsigned axis = 0; axis < offsets.size(); ++axis)
      shifts[axis] = warp.at(offsets[axis]);
    return BulkShape{map.rows(start, shifts), map.rowBytes(),
                     map.swizzleBytes()};
  };
}

/// Starts the write of `data` to a block, which completes on its mbarrier.
void sendToShared(SharedLocation to, uint32_t barrier,
                  const std::vector<uint8_t> &data, uint32_t swizzleBytes) {
  Block &block = *to.block;
  block.mbarrier(barrier);
  for (uint32_t at = 0; at < data.size(); at += chunkBytes)
    block.shared.beginWrite(swizzle(to.offset + at, swizzleBytes), chunkBytes);
  auto complete = [=, &block] {
    for (uint32_t at = 0; at < data.size(); at += chunkBytes)
      block.shared.endWrite(swizzle(to.offset + at, swizzleBytes), &data[at],
                            chunkBytes);
    block.mbarrier(barrier).expectBytes(-int64_t(data.size()));
  };
  block.cluster->deliveries.push_back({{&block, barrier}, complete, true});
}

Action decodeBulkLoad(Statement &s, Space space, bool tensor) {
  s.require({"mbarrier::complete_tx::bytes"});
  bool hasPolicy = s.take("L2::cache_hint");
  Reg multicast = s.take("multicast::cluster")
                      ? s.reg(s.operands.size() - 1 - hasPolicy)
                      : noReg;
  ShapeReader readShape =
      tensor ? decodeTensorShape(s, 1, false) : decodeLinearShape(s, 1);
  Address destination(s, 0, space), signal(s, tensor ? 2 : 3, space);
  return [=](Warp &warp, Mask lanes) {
    warp.forEach(lanes, [&] {
      BulkShape shape = readShape(warp);
      std::vector<uint8_t> data(shape.rows.size() * shape.rowBytes);
      for (size_t i = 0; i < shape.rows.size(); ++i)
        if (auto [address, begin, end] = shape.rows[i]; begin < end)
          std::memcpy(
              &data[i * shape.rowBytes + begin],
              warp.accessGlobal(address + begin, end - begin, Access::Read),
              end - begin);
      SharedLocation to =
          warp.locateShared(destination, tensor ? 128 : chunkBytes);
      SharedLocation barrier = warp.locateShared(signal, 8);
      if (multicast == noReg && barrier.block != to.block)
        fail(Status::IllegalAddress,
             "the mbarrier and the destination are in different blocks");
      Mask ranks = multicast == noReg ? 1 << to.block->rank
                                      : uint16_t(warp.at(multicast));
      for (; ranks; ranks &= ranks - 1)
        sendToShared(
            {&warp.block->cluster->peer(__builtin_ctz(ranks)), to.offset},
            barrier.offset, data, shape.swizzleBytes);
    });
  };
}

Action decodeBulkStore(Statement &s, Space space, bool tensor) {
  s.require({"bulk_group"});
  s.take("L2::cache_hint");
  ShapeReader readShape =
      tensor ? decodeTensorShape(s, 0, true) : decodeLinearShape(s, 0);
  Address source(s, 1, space);
  return [=](Warp &warp, Mask lanes) {
    warp.forEach(lanes, [&] {
      BulkShape shape = readShape(warp);
      BulkStore store{warp.lane, warp.bulkGroups[warp.lane]};
      uint32_t offset =
          warp.locateShared(source, tensor ? 128 : chunkBytes).offset;
      for (const TensorRow &row : shape.rows) {
        for (uint32_t at = 0; at < row.end; at += chunkBytes) {
          uint32_t bytes = std::min(row.end - at, chunkBytes);
          BulkStore::Piece piece{
              warp.accessGlobal(row.address + at, bytes, Access::Write), bytes};
          std::memcpy(piece.data,
                      warp.block->shared.pin(
                          swizzle(offset + at, shape.swizzleBytes), store.pins),
                      bytes);
          store.pieces.push_back(piece);
        }
        offset += shape.rowBytes;
      }
      warp.bulkStores.push_back(std::move(store));
    });
  };
}

void writeOut(const BulkStore &store) {
  for (const BulkStore::Piece &piece : store.pieces)
    std::memcpy(piece.to, piece.data, piece.bytes);
}

Action decodeBulkWait(Statement &s) {
  return [onlyReads = s.take("read"), allowed = s.literal(0)](Warp &warp,
                                                              Mask lanes) {
    auto due = [&](const BulkStore &store) {
      return (lanes >> store.lane) & 1 &&
             store.group + allowed < warp.bulkGroups[store.lane];
    };
    for (BulkStore &store : warp.bulkStores) {
      if (!due(store))
        continue;
      warp.block->shared.unpin(store.pins);
      if (!onlyReads)
        writeOut(store);
    }
    if (!onlyReads)
      std::erase_if(warp.bulkStores, due);
  };
}

Action decodeBulkFamily(Statement &s) {
  if (s.take("commit_group"))
    return [](Warp &warp, Mask lanes) {
      warp.forEach(lanes, [&] { ++warp.bulkGroups[warp.lane]; });
    };
  if (s.take("wait_group"))
    return decodeBulkWait(s);
  if (s.take("prefetch")) {
    s.modifiers.clear();
    return doNothing();
  }
  bool tensor = s.take("tensor");
  Space to = s.takeSpace(), from = s.takeSpace();
  if (from == Space::Global)
    return decodeBulkLoad(s, to, tensor);
  if (to == Space::Global)
    return decodeBulkStore(s, from, tensor);
  s.reject("the simulator has no bulk copies between shared memories");
}

} // namespace

void finishBulkStores(Warp &warp) {
  for (const BulkStore &store : warp.bulkStores) {
    if (!store.pins.empty())
      fail(Status::LaunchFailed,
           "the block exits while a bulk store of thread ",
           warp.index * warpSize + store.lane,
           " may still read its shared memory");
    writeOut(store);
  }
}

Action decodeAsyncCopy(Statement &s) {
  if (s.name != "cp" || !s.take("async"))
    return {};
  return s.take("bulk") ? decodeBulkFamily(s) : decodeLaneCopyFamily(s);
}

} // namespace ptxsim
