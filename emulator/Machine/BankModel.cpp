// The lane groups in which LDS serves a wave, and the conflicts within them.

#include "Machine/BankModel.h"

#include <algorithm>
#include <bit>

namespace dnn::emu {

BankModel::BankModel(const Chip &chip, unsigned bytes, bool isRead)
    : banks(chip.ldsBanks()) {
  if (isRead && bytes == 16 && chip.cdnaFrom(Family::Cdna3)) {
    // ds_read_b128 has irregular groups, the same in both halves of the wave.
    if (chip.family == Family::Cdna3)
      phases = {0x00f0000f, 0x000f00f0, 0xf0000f00, 0x0f00f000};
    else
      phases = {0x0ff0f00f, 0xf00f0ff0};
    for (size_t i = 0, count = phases.size(); i < count; ++i)
      phases.push_back(phases[i] << 32);
    return;
  }
  // Otherwise, as many neighbouring lanes as fill the banks once.
  unsigned run = banks / std::bit_ceil((bytes + 3) / 4);
  for (unsigned first = 0; first < 64; first += run)
    phases.push_back(~uint64_t(0) >> (64 - run) << first);
}

unsigned BankModel::cycles(const LdsAccess &access, uint64_t lanes) const {
  unsigned dwords = (access.bytes + 3) / 4, most = 1;
  // Accesses aligned to their size overlap wholly or not at all, so their first
  // dwords tell.
  uint32_t misalignment = 0;
  for (uint32_t address : access.address)
    misalignment |= address;
  if (misalignment / 4 % std::bit_ceil(dwords) == 0)
    dwords = 1;
  uint8_t depth[64] = {};
  uint32_t seen[64][64];
  for (; lanes; lanes &= lanes - 1) {
    for (uint32_t dword = access.address[std::countr_zero(lanes)] / 4,
                  left = dwords;
         left; ++dword, --left) {
      unsigned bank = dword & (banks - 1), known = 0;
      while (known < depth[bank] && seen[known][bank] != dword)
        ++known;
      if (known == depth[bank]) {
        seen[depth[bank]++][bank] = dword;
        most = std::max(most, known + 1);
      }
    }
  }
  return most;
}

void BankModel::count(const LdsAccess &access,
                      dnnemu_counters &counters) const {
  unsigned dwords = (access.bytes + 3) / 4;
  for (uint64_t phase : phases) {
    uint64_t lanes = phase & access.lanes, banksHit = 0;
    if (!lanes)
      continue;
    // The common case, that no two lanes share a bank, shows in a mask.
    for (uint64_t rest = lanes; rest; rest &= rest - 1)
      banksHit |= std::rotl((uint64_t(1) << dwords) - 1,
                            int(access.address[std::countr_zero(rest)] / 4));
    if (banks == 32)
      banksHit = uint32_t(banksHit | banksHit >> 32);
    unsigned taken =
        std::popcount(banksHit) == int(std::popcount(lanes) * dwords)
            ? 1
            : cycles(access, lanes);
    counters.lds_cycles += taken;
    counters.lds_conflict_cycles += taken - 1;
  }
}

} // namespace dnn::emu
