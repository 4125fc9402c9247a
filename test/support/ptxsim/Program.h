// A PTX module, decoded into one closure an instruction.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace ptxsim {

class GlobalMemory;
struct Warp;

constexpr unsigned warpSize = 32;
/// A set of lanes.
using Mask = uint32_t;
constexpr Mask allLanes = ~Mask(0);

/// A row of a warp's register file: 64 bits for each lane. Bits above an
/// instruction's type are unspecified, so whoever reads truncates. Literals,
/// addresses of variables and special registers are rows too, which leaves
/// instructions one kind of operand.
using Reg = uint32_t;
constexpr Reg noReg = ~Reg(0);

using Dim3 = std::array<uint32_t, 3>;
inline uint64_t volume(Dim3 size) {
  return uint64_t(size[0]) * size[1] * size[2];
}

inline Dim3 unflatten(uint64_t index, Dim3 size) {
  return {uint32_t(index % size[0]), uint32_t(index / size[0] % size[1]),
          uint32_t(index / size[0] / size[1])};
}

/// Executes one instruction for some lanes of a warp.
using Action = std::function<void(Warp &, Mask)>;

struct Instruction {
  Action action;
  Reg guard = noReg;
  bool guardNegated = false;
  /// Whether all live lanes must be here before any goes on.
  bool aligned = false;
  /// Or the register that names the lanes that must.
  Reg members = noReg;
  /// How it may treat the accumulator of a wgmma in flight.
  enum Role : uint8_t { Ordinary, Move, Wgmma } role = Ordinary;
  std::vector<Reg> reads, writes;
  unsigned line = 0;
  std::string opcode;
};

/// A row that is set before a warp starts.
struct Preset {
  enum Kind { Constant, SharedAddress, DynamicSharedAddress, Special } kind;
  Reg reg;
  /// The constant, the offset, or what `findSpecialRegister` gave.
  uint64_t value;
};

/// sm_90 keeps the first KiB of a block's shared memory for the system.
constexpr uint32_t sharedStart = 1024;

struct Kernel {
  struct Parameter {
    uint32_t offset, size;
  };
  std::string name;
  std::vector<Parameter> parameters;
  std::vector<Instruction> code;
  std::vector<Preset> presets;
  uint32_t registerRows = 0, parameterBytes = 0, localBytes = 0;
  uint32_t staticSharedBytes = 0, dynamicSharedAlignment = 16;
  /// From the kernel's directives; zero where there is none.
  Dim3 requiredBlock{}, maxBlock{}, requiredCluster{};
  uint32_t maxRegisters = 0, minBlocksPerSm = 1;
  bool explicitCluster = false;
  /// Set through cuFuncSetAttribute.
  uint32_t maxDynamicSharedBytes = 0;
  bool largeClusters = false;

  uint32_t dynamicSharedStart() const;
};

struct Module {
  std::vector<Kernel> kernels;
  /// The allocations of its .global and .const variables.
  std::vector<uint64_t> variables;
};

/// Throws an Error that names the line of the first thing it cannot run.
Module parseModule(std::string_view text, GlobalMemory &memory);

} // namespace ptxsim
