// Global and shared memory, with the bookkeeping that finds their misuse.
#pragma once

#include "Error.h"

#include <cstdint>
#include <map>
#include <vector>

namespace ptxsim {

enum class Access { Read, Write };

/// Allocations lie far apart at addresses that the host cannot dereference.
class GlobalMemory {
public:
  static constexpr uint64_t capacity = uint64_t(80) << 30;

  uint64_t allocate(uint64_t bytes);
  void release(uint64_t address);
  /// The bytes behind a range, which must lie within one allocation.
  uint8_t *hostPointer(uint64_t address, uint64_t bytes);

  void beginLaunch() { ++launch; }
  /// As hostPointer, for a kernel. With `early`, the previous kernel may still
  /// be running, and the access must not conflict with it.
  uint8_t *access(uint64_t address, uint64_t bytes, Access kind, bool early);

private:
  struct Allocation {
    uint64_t start = 0, bytes = 0;
    uint8_t *data = nullptr;
    /// By the launch's parity, the last one that read it and that wrote it.
    uint64_t readIn[2] = {}, writtenIn[2] = {};

    bool holds(uint64_t address, uint64_t size) const {
      return address - start < bytes && size <= bytes - (address - start);
    }
  };
  Allocation &find(uint64_t address, uint64_t bytes);

  std::map<uint64_t, Allocation> allocations;
  Allocation *recent = nullptr;
  uint64_t nextAddress = uint64_t(0x2000) << 32, launch = 1;
};

/// A block's shared memory. An asynchronous operation may touch its bytes at
/// any moment between its issue and the wait that covers it, so they are marked
/// for that whole time and any access that could race with it is a fault.
class SharedMemory {
public:
  /// What wgmma and bulk copies move at a time.
  static constexpr uint32_t chunkBytes = 16;
  using Pins = std::vector<uint32_t>;

  /// Makes the offsets below `end` valid, and fills them with NaNs.
  void reset(uint32_t end);
  void checkRange(uint32_t offset, uint32_t bytes) const;
  /// An ordinary load or store.
  uint8_t *access(uint32_t offset, uint32_t bytes, Access kind);

  /// An asynchronous write of whole words is issued, and later lands.
  void beginWrite(uint32_t offset, uint32_t bytes);
  void endWrite(uint32_t offset, const uint8_t *source, uint32_t bytes);

  /// An asynchronous read of one chunk, which stays in `pins` until `unpin`.
  const uint8_t *pin(uint32_t offset, Pins &pins);
  void unpin(Pins &pins);

  /// fence.proxy.async: earlier stores become visible to asynchronous reads.
  void fenceProxy() { ++fences; }

private:
  void checkNotLanding(uint32_t offset, uint32_t bytes) const;
  void checkNotPinned(uint32_t offset) const;

  struct Chunk {
    uint32_t readers = 0;
    /// The value of `fences` at the last ordinary store.
    uint32_t storedAt = 0;
    /// For each word, the copies on their way to it.
    uint8_t landing[4] = {};
  };
  std::vector<uint8_t> data;
  std::vector<Chunk> chunks;
  uint32_t fences = 1;
};

} // namespace ptxsim
