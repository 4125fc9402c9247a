// Counts the cycles that LDS takes to serve an access.

#ifndef DNNEMU_MACHINE_BANKMODEL_H
#define DNNEMU_MACHINE_BANKMODEL_H

#include "Machine/Chip.h"
#include "Machine/Lds.h"
#include "dnnemu/dnnemu.h"

namespace dnn::emu {

/// Lanes are served in phases. A phase takes as many cycles as its busiest bank
/// has distinct dwords; all but the first are conflict cycles.
class BankModel {
public:
  BankModel() = default;
  BankModel(const Chip &chip, unsigned bytes, bool isRead);

  void count(const LdsAccess &access, dnnemu_counters &counters) const;

private:
  unsigned cycles(const LdsAccess &access, uint64_t lanes) const;

  unsigned banks = 32;
  /// The lanes of each phase.
  std::vector<uint64_t> phases;
};

} // namespace dnn::emu

#endif // DNNEMU_MACHINE_BANKMODEL_H
