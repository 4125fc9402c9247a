// Runs a lane operation over a wave.

#include "Ops/VectorStep.h"

namespace dnn::emu {

u64 constantBits(const Operand &constant, LaneType type) {
  if (constant.kind == Operand::Kind::Literal)
    return type == LaneType::F64   ? constant.value << 32
           : type == LaneType::I64 ? u64(i32(constant.value))
                                   : constant.value;
  if (constant.kind != Operand::Kind::Real || isWide(type))
    return constant.value;
  auto value = float(std::bit_cast<double>(constant.value));
  if (type == LaneType::F16 || type == LaneType::TwoF16)
    return Half(value).bits;
  if (type == LaneType::BF16 || type == LaneType::TwoBF16)
    return asBits(value) >> 16;
  return asBits(value);
}

namespace {

/// Loops of a fixed length vectorise without a remainder.
template <typename F>
void forLanes(const Wave &wave, F f) {
  for (unsigned lane = 0; lane < 32; ++lane)
    f(lane);
  if (wave.size == 64)
    for (unsigned lane = 32; lane < 64; ++lane)
      f(lane);
}

void modify(const Wave &wave, const LaneSource &source,
            u32 *__restrict values) {
  unsigned up = 32 - source.field.shift - source.field.bits,
           down = 32 - source.field.bits;
  if (source.field.signExtend)
    forLanes(wave,
             [=](unsigned l) { values[l] = i32(values[l] << up) >> down; });
  else if (down)
    forLanes(wave, [=](unsigned l) { values[l] = values[l] << up >> down; });
  if (unsigned low = source.halves & 1 ? 16 : 0,
      high = source.halves & 2 ? 16 : 0;
      source.halves != 0b10)
    forLanes(wave, [=](unsigned l) {
      values[l] = pack16(values[l] >> low, values[l] >> high);
    });
  if (source.widensHalf)
    forLanes(wave, [=](unsigned l) {
      values[l] = asBits(Half::fromBits(values[l]));
    });
  u32 *top = values + (isWide(source.type) ? 64 : 0);
  u32 keep = ~source.clearBits, flip = source.flipBits;
  if (~keep | flip)
    forLanes(wave, [=](unsigned l) { top[l] = (top[l] & keep) ^ flip; });
  if (source.type == LaneType::F32 && wave.flushesF32())
    forLanes(wave, [=](unsigned l) { values[l] = flushBits(values[l]); });
}

const u32 *fetch(const Wave &wave, const LaneSource &source,
                 u32 *__restrict buffer) {
  if (source.table)
    return source.table;
  const Operand &operand = source.operand;
  bool isPlain =
      source.isPlain && !(source.type == LaneType::F32 && wave.flushesF32());
  if (operand.isVector()) {
    if (isPlain)
      return wave.v[operand.reg];
    std::memcpy(buffer, wave.v[operand.reg], sizeof(Lanes));
    if (isWide(source.type))
      std::memcpy(buffer + 64, wave.v[operand.reg + 1], sizeof(Lanes));
  } else if (u64 value = wave.read(operand); source.type == LaneType::Flag) {
    for (unsigned lane = 0; lane < 32; ++lane) {
      buffer[lane] = u32(value) >> lane & 1;
      buffer[32 + lane] = u32(value >> 32) >> lane & 1;
    }
  } else {
    forLanes(wave, [=](unsigned l) { buffer[l] = u32(value); });
    if (isWide(source.type))
      forLanes(wave, [=](unsigned l) { buffer[64 + l] = value >> 32; });
  }
  if (!isPlain)
    modify(wave, source, buffer);
  return buffer;
}

/// Gives the lanes that are still written.
uint64_t applyShuffle(const Wave &wave, const LaneShuffle &shuffle, bool wide,
                      const u32 *in, u32 *out) {
  uint64_t exec = wave.exec(), written = exec & shuffle.writable;
  for (unsigned lane = 0; lane < wave.size; ++lane) {
    int from = shuffle.from[lane];
    bool present = from >= 0 && (shuffle.readsInactive || exec >> from & 1);
    out[lane] = present ? in[from] : 0;
    if (wide)
      out[64 + lane] = present ? in[64 + from] : 0;
    if (!present && !shuffle.missingIsZero)
      written &= ~(uint64_t(1) << lane);
  }
  return written;
}

template <typename T>
void scaleAndClamp(const Wave &wave, u32 *values, float scale, bool clamps) {
  for (unsigned lane = 0; lane < wave.size; ++lane) {
    auto value = detail::loadLane<T>(values + lane) * scale;
    if (clamps)
      value = value > 1 ? 1 : value > 0 ? value : 0;
    detail::storeLane(values + lane, T(value));
  }
}

uint64_t packFlags(const u32 *flags, unsigned size) {
  uint64_t mask = 0;
  for (unsigned first = 0; first < size; first += 32) {
    u32 half = 0;
    for (unsigned lane = 0; lane < 32; ++lane)
      half |= flags[first + lane] << lane;
    mask |= uint64_t(half) << first;
  }
  return mask;
}

} // namespace

void VectorStep::finish() {
  for (LaneSource &source : sources) {
    if (source.operand.isConstant())
      source.operand = Operand::integer(constantBits(
          source.operand, source.widensHalf ? LaneType::F16 : source.type));
    source.isPlain = source.field.isWhole() && source.halves == 0b10 &&
                     !source.widensHalf && !source.clearBits &&
                     !source.flipBits;
  }
}

void VectorStep::compute(const Wave &wave, Result &result) const {
  alignas(64) u32 buffers[5][128];
  const u32 *in[4] = {buffers[0], buffers[1], buffers[2], buffers[3]};
  for (unsigned i = 0; i < op->sourceCount; ++i)
    in[i] = fetch(wave, sources[i], buffers[i]);
  result.lanes = wave.exec();
  if (shuffle) {
    result.lanes = applyShuffle(wave, *shuffle, isWide(sources[0].type), in[0],
                                buffers[4]);
    in[0] = buffers[4];
  }
  u32 *out = result.values;
  op->kernel(out, in[0], in[1], in[2], in[3]);
  if (wave.size == 64)
    op->kernel(out + 32, in[0] + 32, in[1] + 32, in[2] + 32, in[3] + 32);

  if (clamps || scale != 1) {
    if (op->result == LaneType::F32)
      scaleAndClamp<float>(wave, out, scale, clamps);
    else if (op->result == LaneType::F16)
      scaleAndClamp<Half>(wave, out, scale, clamps);
    else
      scaleAndClamp<double>(wave, out, scale, clamps);
  }
  if (narrowsToHalf)
    forLanes(wave, [=](unsigned l) { out[l] = Half(asFloat(out[l])).bits; });
  else if (op->result == LaneType::F32 && wave.flushesF32())
    forLanes(wave, [=](unsigned l) { out[l] = flushBits(out[l]); });
}

void VectorStep::commit(Wave &wave, Result &result) const {
  u32 *__restrict out = result.values;
  if (target.isVector()) {
    if (!targetField.isWhole()) {
      const u32 *old = wave.v[target.reg];
      unsigned shift = targetField.shift, unused = 32 - targetField.bits;
      u32 mask = ~0U >> unused << shift, kept = keepsOtherBits ? ~mask : 0;
      if (targetField.signExtend)
        forLanes(wave, [=](unsigned l) {
          out[l] = u32(i32(out[l] << unused) >> unused) << shift;
        });
      else
        forLanes(wave, [=](unsigned l) {
          out[l] = (out[l] << shift & mask) | (old[l] & kept);
        });
    }
    wave.writeLanes(target.reg, out, result.lanes);
    if (isWide(op->result))
      wave.writeLanes(target.reg + 1, out + 64, result.lanes);
  } else if (target.isScalar()) {
    wave.s[target.reg] = out[op->writesFlag ? 128 : 0];
  }
  if (flagRegister >= 0 || flagsToExec) {
    uint64_t flags = packFlags(out + 128, wave.size) & result.lanes;
    if (flagRegister >= 0)
      wave.setLaneMask(flagRegister, flags);
    if (flagsToExec)
      wave.setLaneMask(sreg::exec, flags);
  }
}

} // namespace dnn::emu
