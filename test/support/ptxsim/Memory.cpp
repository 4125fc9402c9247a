// Bounds and race checks on global and shared memory.
#include "Memory.h"
#include "Program.h"
#include "Types.h"

#include <algorithm>
#include <cstring>
#include <sys/mman.h>

namespace ptxsim {

/// A NaN in every float format.
constexpr uint8_t garbage = 0xff;

uint64_t GlobalMemory::allocate(uint64_t bytes) {
  void *data = bytes > capacity
                   ? MAP_FAILED
                   : mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (data == MAP_FAILED)
    fail(Status::OutOfMemory, "cannot allocate ", bytes, " bytes");
  // The rest of a huge allocation stays unmapped until it is used.
  std::memset(data, garbage, std::min<uint64_t>(bytes, 64 << 20));
  // CUDA promises 256-byte alignment and no more. The gap outruns a 32-bit
  // offset.
  uint64_t address = nextAddress + 256;
  nextAddress += alignUp(bytes, uint64_t(1) << 32) + (uint64_t(1) << 35);
  allocations[address] = {address, bytes, static_cast<uint8_t *>(data)};
  return address;
}

void GlobalMemory::release(uint64_t address) {
  auto it = allocations.find(address);
  if (it == allocations.end())
    fail(Status::InvalidValue, Hex{address},
         " is not the start of an allocation");
  munmap(it->second.data, it->second.bytes);
  allocations.erase(it);
  recent = nullptr;
}

GlobalMemory::Allocation &GlobalMemory::find(uint64_t address, uint64_t bytes) {
  if (recent && recent->holds(address, bytes))
    return *recent;
  // Looking a little ahead names the allocation that a negative offset left.
  auto it = allocations.upper_bound(address + (uint64_t(1) << 33));
  if (it == allocations.begin())
    fail(Status::IllegalAddress, "global address ", Hex{address},
         " is outside every allocation");
  Allocation &nearest = (--it)->second;
  if (!nearest.holds(address, bytes))
    fail(Status::IllegalAddress, "global access of ", bytes,
         " bytes at offset ", int64_t(address - nearest.start),
         " of an allocation of ", nearest.bytes, " bytes");
  return *(recent = &nearest);
}

uint8_t *GlobalMemory::hostPointer(uint64_t address, uint64_t bytes) {
  Allocation &allocation = find(address, bytes);
  return allocation.data + (address - allocation.start);
}

uint8_t *GlobalMemory::access(uint64_t address, uint64_t bytes, Access kind,
                              bool early) {
  Allocation &allocation = find(address, bytes);
  uint64_t previous = launch - 1;
  if (early &&
      (allocation.writtenIn[previous & 1] == previous ||
       (kind == Access::Write && allocation.readIn[previous & 1] == previous)))
    fail(Status::LaunchFailed, "access before griddepcontrol.wait to an "
                               "allocation that the previous kernel uses");
  (kind == Access::Write ? allocation.writtenIn
                         : allocation.readIn)[launch & 1] = launch;
  return allocation.data + (address - allocation.start);
}

void SharedMemory::reset(uint32_t end) {
  data.assign(end, garbage);
  chunks.assign(end / chunkBytes + 1, {});
}

void SharedMemory::checkRange(uint32_t offset, uint32_t bytes) const {
  if (offset < sharedStart || uint64_t(offset) + bytes > data.size())
    fail(Status::IllegalAddress, "shared access of ", bytes,
         " bytes at offset ", int64_t(offset) - sharedStart, " of ",
         data.size() - sharedStart, " bytes");
}

void SharedMemory::checkNotLanding(uint32_t offset, uint32_t bytes) const {
  for (uint32_t word = offset / 4; word * 4 < offset + bytes; ++word)
    if (chunks[word / 4].landing[word % 4])
      fail(Status::LaunchFailed, "race: an asynchronous copy to shared offset ",
           word * 4 - sharedStart, " has not been waited for");
}

void SharedMemory::checkNotPinned(uint32_t offset) const {
  if (chunks[offset / chunkBytes].readers)
    fail(Status::LaunchFailed, "race: shared offset ", offset - sharedStart,
         " is overwritten while a wgmma or a bulk store may still read it");
}

uint8_t *SharedMemory::access(uint32_t offset, uint32_t bytes, Access kind) {
  checkRange(offset, bytes);
  checkNotLanding(offset, bytes);
  if (kind == Access::Write) {
    checkNotPinned(offset);
    chunks[offset / chunkBytes].storedAt = fences;
  }
  return &data[offset];
}

void SharedMemory::beginWrite(uint32_t offset, uint32_t bytes) {
  checkRange(offset, bytes);
  checkNotPinned(offset);
  Chunk &chunk = chunks[offset / chunkBytes];
  for (uint32_t word = offset / 4; word * 4 < offset + bytes; ++word)
    ++chunk.landing[word % 4];
  if (bytes == chunkBytes)
    chunk.storedAt = 0;
}

void SharedMemory::endWrite(uint32_t offset, const uint8_t *source,
                            uint32_t bytes) {
  std::memcpy(&data[offset], source, bytes);
  for (uint32_t word = offset / 4; word * 4 < offset + bytes; ++word)
    --chunks[word / 4].landing[word % 4];
}

const uint8_t *SharedMemory::pin(uint32_t offset, Pins &pins) {
  checkRange(offset, chunkBytes);
  checkNotLanding(offset, chunkBytes);
  Chunk &chunk = chunks[offset / chunkBytes];
  if (chunk.storedAt == fences)
    fail(Status::LaunchFailed,
         "race: no fence.proxy.async follows the store to shared offset ",
         offset - sharedStart);
  ++chunk.readers;
  pins.push_back(offset / chunkBytes);
  return &data[offset];
}

void SharedMemory::unpin(Pins &pins) {
  for (uint32_t chunk : pins)
    --chunks[chunk].readers;
  pins.clear();
}

} // namespace ptxsim
