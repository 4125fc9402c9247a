// Addresses, loads, stores and atomics.
#include "Machine.h"

#include <algorithm>
#include <cstring>

namespace ptxsim {

static void checkAlignment(uint64_t address, uint32_t alignment) {
  if (address & (alignment - 1))
    fail(Status::MisalignedAddress, "address ", Hex{address},
         " is not aligned to ", alignment, " bytes");
}

static Space spaceOf(uint64_t generic) {
  for (Space space : {Space::SharedCluster, Space::Local, Space::Param})
    if (generic >> 32 == windowOf(space) >> 32)
      return space;
  return Space::Global;
}

uint8_t *Warp::accessGlobal(uint64_t address, uint64_t bytes, Access kind) {
  return block->cluster->memory.access(address, bytes, kind,
                                       !block->previousGridDone);
}

SharedLocation Warp::locateShared(Address address, uint32_t alignment) {
  uint64_t value = evaluate(address);
  if (address.space == Space::Generic && spaceOf(value) != Space::SharedCluster)
    fail(Status::IllegalAddress, "generic address ", Hex{value},
         " is not in shared memory");
  checkAlignment(uint32_t(value), alignment);
  uint32_t rank = uint32_t(value) >> rankShift,
           offset = value & lowBits(rankShift);
  if (rank == block->rank)
    return {block, offset};
  if (address.space == Space::Shared)
    fail(Status::IllegalAddress, "shared address ", Hex{uint32_t(value)},
         " is outside this block's window");
  return {&block->cluster->peer(rank), offset};
}

uint8_t *Warp::access(Address address, uint32_t bytes, Access kind) {
  uint64_t value = evaluate(address);
  Space space =
      address.space == Space::Generic ? spaceOf(value) : address.space;
  if (space == Space::Shared || space == Space::SharedCluster) {
    auto [owner, offset] = locateShared(address, std::min(bytes, 16u));
    return owner->shared.access(offset, bytes, kind);
  }
  // A tensor map is the one object that is larger than its alignment.
  checkAlignment(value, std::min(bytes, 64u));
  if (space == Space::Global)
    return accessGlobal(value, bytes, kind);
  const Launch &launch = block->cluster->launch;
  uint64_t offset = uint32_t(value);
  bool isLocal = space == Space::Local;
  uint64_t size =
      isLocal ? launch.kernel->localBytes : launch.parameters.size();
  if (offset + bytes > size)
    fail(Status::IllegalAddress, isLocal ? "local" : "parameter", " access of ",
         bytes, " bytes at offset ", int32_t(offset), " of ", size, " bytes");
  if (isLocal)
    return &local[lane * size + offset];
  if (kind == Access::Write)
    fail(Status::IllegalAddress, "store to a kernel parameter");
  return const_cast<uint8_t *>(&launch.parameters[offset]);
}

namespace {

uint64_t load(const uint8_t *from, unsigned bytes) {
  auto as = [&](auto value) -> uint64_t {
    std::memcpy(&value, from, sizeof value);
    return value;
  };
  return bytes == 4   ? as(uint32_t())
         : bytes == 2 ? as(uint16_t())
         : bytes == 8 ? as(uint64_t())
                      : *from;
}

Action decodeLoadOrStore(Statement &s) {
  bool isStore = s.name == "st";
  s.ignoreOrdering();
  s.ignoreCacheHints();
  s.take("nc");
  Address address(s, isStore ? 0 : 1, s.takeSpace());
  unsigned count = 1 << (s.takeOneOf({"v2", "v4", "v8"}) + 1);
  Type type = s.takeType();
  unsigned bytes = type.bytes();
  if (bytes * count > 16)
    s.reject("sm_90 moves at most 16 bytes a thread");
  std::vector<Reg> regs = s.vector(isStore ? 1 : 0, count);
  if (isStore)
    return [=](Warp &warp, Mask lanes) {
      warp.forEach(lanes, [&] {
        uint8_t *to = warp.access(address, bytes * count, Access::Write);
        for (unsigned i = 0; i < count; ++i)
          std::memcpy(to + i * bytes, &warp.at(regs[i]), bytes);
      });
    };
  return [=](Warp &warp, Mask lanes) {
    warp.forEach(lanes, [&] {
      const uint8_t *from = warp.access(address, bytes * count, Access::Read);
      for (unsigned i = 0; i < count; ++i) {
        uint64_t value = load(from + i * bytes, bytes);
        warp.at(regs[i]) = type.isSigned() ? type.extend(value) : value;
      }
    });
  };
}

enum class Atomic {
  Add,
  And,
  Or,
  Xor,
  Min,
  Max,
  Inc,
  Dec,
  Exchange,
  CompareAndSwap
};

uint64_t combine(Atomic operation, Type type, uint64_t old, uint64_t b,
                 uint64_t c) {
  if (type.isFloat()) {
    uint64_t sum = 0;
    for (unsigned shift = 0; shift < type.bits * type.count; shift += type.bits)
      sum |= type.encode(type.decode(old >> shift) + type.decode(b >> shift))
             << shift;
    return sum;
  }
  old = type.extend(old), b = type.extend(b);
  bool less = type.isSigned() ? int64_t(old) < int64_t(b) : old < b;
  switch (operation) {
  case Atomic::Add:
    return old + b;
  case Atomic::And:
    return old & b;
  case Atomic::Or:
    return old | b;
  case Atomic::Xor:
    return old ^ b;
  case Atomic::Min:
    return less ? old : b;
  case Atomic::Max:
    return less ? b : old;
  case Atomic::Inc:
    return less ? old + 1 : 0;
  case Atomic::Dec:
    return old == 0 || old > b ? b : old - 1;
  case Atomic::Exchange:
    return b;
  case Atomic::CompareAndSwap:
    return old == b ? c : old;
  }
  return old;
}

Action decodeAtomic(Statement &s) {
  bool returns = s.name == "atom";
  s.ignoreOrdering();
  s.ignoreCacheHints();
  s.take("noftz");
  Address address(s, returns, s.takeSpace());
  auto operation = Atomic(s.require(
      {"add", "and", "or", "xor", "min", "max", "inc", "dec", "exch", "cas"}));
  Type type = s.takeType();
  if (type.isFloat() && operation != Atomic::Add)
    s.reject("the simulator's only float atomic is add");
  Reg result = returns ? s.reg(0) : noReg, b = s.reg(returns + 1);
  Reg c = operation == Atomic::CompareAndSwap ? s.reg(3) : b;
  return [=](Warp &warp, Mask lanes) {
    warp.forEach(lanes, [&] {
      uint8_t *place = warp.access(address, type.bytes(), Access::Write);
      uint64_t old = load(place, type.bytes());
      uint64_t updated = combine(operation, type, old, warp.at(b), warp.at(c));
      std::memcpy(place, &updated, type.bytes());
      if (returns)
        warp.at(result) = old;
    });
  };
}

/// Lanes 8m to 8m+7 name the rows of matrix m. Lane l holds elements 2(l%4)
/// and the next of row l/4, or with .trans those of column l/4.
Action decodeMatrixTransfer(Statement &s) {
  bool isStore = s.name == "stmatrix";
  s.convergeWarp();
  s.require({"m8n8"});
  s.require({"b16"});
  bool transposed = s.take("trans");
  Address address(s, isStore ? 0 : 1, s.takeSpace());
  std::vector<Reg> regs =
      s.vector(isStore ? 1 : 0, 1 << s.require({"x1", "x2", "x4"}));
  return [=](Warp &warp, Mask) {
    uint8_t *rows[warpSize];
    warp.forEach(lowBits(8 * regs.size()), [&] {
      auto [owner, offset] = warp.locateShared(address, 16);
      rows[warp.lane] = owner->shared.access(
          offset, 16, isStore ? Access::Write : Access::Read);
    });
    for (unsigned matrix = 0; matrix < regs.size(); ++matrix) {
      for (unsigned lane = 0; lane < warpSize; ++lane) {
        auto *halves =
            reinterpret_cast<uint8_t *>(&warp.row(regs[matrix])[lane]);
        for (unsigned half = 0; half < 2; ++half) {
          unsigned row = lane / 4, column = lane % 4 * 2 + half;
          if (transposed)
            std::swap(row, column);
          uint8_t *element = rows[8 * matrix + row] + 2 * column,
                  *held = halves + 2 * half;
          std::memcpy(isStore ? element : held, isStore ? held : element, 2);
        }
      }
    }
  };
}

Action decodeAddressConversion(Statement &s) {
  bool fromGeneric = s.take("to");
  uint64_t window = windowOf(s.takeSpace());
  s.require({"u64"});
  return lanewise<1>(s, [=](uint64_t address) {
    return !window ? address : uint32_t(address) + (fromGeneric ? 0 : window);
  });
}

} // namespace

Action decodeMemoryAccess(Statement &s) {
  const std::string &name = s.name;
  if (name == "ld" || name == "ldu" || name == "st")
    return decodeLoadOrStore(s);
  if (name == "atom" || name == "red")
    return decodeAtomic(s);
  if (name == "ldmatrix" || name == "stmatrix")
    return decodeMatrixTransfer(s);
  if (name == "cvta")
    return decodeAddressConversion(s);
  if (name == "mapa") {
    s.takeSpace();
    return lanewise<2>(
        s, [type = s.takeType()](uint64_t address, uint8_t rank) {
          return (type.extend(address) & ~(uint64_t(0xff) << rankShift)) |
                 uint64_t(rank) << rankShift;
        });
  }
  return {};
}

} // namespace ptxsim
