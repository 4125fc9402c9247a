// The kernel builder's verbs on NVIDIA GPUs.

#include "BuilderState.h"
#include "llvm/ADT/StringSwitch.h"

using namespace dnn;

namespace {

/// How PTX spells one access to global memory whose data are operands 0 on.
struct AccessText {
  explicit AccessText(Type bits) : count(widthOf(bits)) {
    int bytes = bytesOf(bits) / count;
    narrow = bytes < 4;
    suffix = (count > 1 ? ".v" + std::to_string(count) : "") + ".u" +
             std::to_string(8 * bytes);
    for (int i = 0; i < count; ++i)
      data += (i ? ", " : "") + operand(i);
    if (count > 1)
      data = "{" + data + "}";
  }
  static std::string operand(int i) { return "$" + std::to_string(i); }

  int count;
  /// Bytes and halves travel in 16-bit registers.
  bool narrow;
  std::string suffix, data;
};

class PtxBuilder : public KernelBuilder {
public:
  PtxBuilder(const KernelSite &site, int threads)
      : KernelBuilder(site, threads) {
    dynamicShared = overlapsPrevious = true;
    awaitInputs();
  }

  void barrier() override { make("nvvm.barrier0", nullptr); }
  void waveBarrier() override { make("nvvm.bar.warp.sync", nullptr, i32(-1)); }

  void awaitInputsHere() override {
    wait->erase();
    awaitInputs();
  }

private:
  /// Once the previous kernel is done, the next may start setting itself up.
  void awaitInputs() {
    assembly("griddepcontrol.wait;\n\tgriddepcontrol.launch_dependents;",
             "~{memory}", {}, {});
    wait = &*std::prev(ops.getInsertionPoint());
  }

  // LLVM would branch around a masked access; PTX can predicate it.

  Value loadBits(const Buffer &buffer, const Index &offset, Type bits,
                 const Predicate &valid) override {
    Value pointer = address(buffer, offset);
    if (valid.isAlways())
      return loadPointer(pointer, bits);
    AccessText access(bits);
    std::string text, constraints;
    for (int i = 0; i < access.count; ++i) {
      text += (access.narrow ? "mov.u16 " : "mov.u32 ") +
              AccessText::operand(i) + ", 0;\n\t";
      constraints += access.narrow ? "=&h," : "=&r,";
    }
    text += "@" + AccessText::operand(access.count + 1) + " ld.global" +
            access.suffix + " " + access.data + ", [" +
            AccessText::operand(access.count) + "];";
    SmallVector<Type> types(access.count,
                            ops.getIntegerType(access.narrow ? 16 : 32));
    Value loaded = concat(assembly(text, constraints + "l,b", types,
                                   {pointer, condition(valid)}));
    return bytesOf(bits) == 1 ? make("arith.trunci", bits, loaded) : loaded;
  }

  void storeBits(const Buffer &buffer, const Index &offset, Value bits,
                 const Predicate &valid) override {
    Value pointer = address(buffer, offset);
    if (valid.isAlways())
      return storePointer(pointer, bits);
    AccessText access(bits.getType());
    if (bytesOf(bits.getType()) == 1)
      bits = make("arith.extui", ops.getI16Type(), bits);
    Values operands;
    std::string constraints;
    for (int i = 0; i < access.count; ++i) {
      operands.push_back(slice(bits, i));
      constraints += access.narrow ? "h," : "r,";
    }
    operands.append({pointer, condition(valid)});
    assembly("@" + AccessText::operand(access.count + 1) + " st.global" +
                 access.suffix + " [" + AccessText::operand(access.count) +
                 "], " + access.data + ";",
             constraints + "l,b", {}, operands);
  }

  Value shuffle(StringRef kind, Value word, int operand) {
    return make("nvvm.shfl.sync", word.getType(),
                {i32(-1), word, i32(operand), i32(31)},
                {{"kind", attribute(("#nvvm<shfl_kind " + kind + ">").str())}});
  }
  Value shuffleWord(Value word, int mask) override {
    return shuffle("bfly", word, mask);
  }
  Value makeUniform(Value word) override { return shuffle("idx", word, 0); }

  Value readId(StringRef which) override {
    return make(llvm::StringSwitch<StringRef>(which)
                    .Case("thread", "nvvm.read.ptx.sreg.tid.x")
                    .Case("group", "nvvm.read.ptx.sreg.ctaid.x")
                    .Case("groupY", "nvvm.read.ptx.sreg.ctaid.y")
                    .Case("groups", "nvvm.read.ptx.sreg.nctaid.x"),
                ops.getI32Type());
  }

  Operation *wait = nullptr;
};

} // namespace

std::unique_ptr<KernelBuilder> dnn::createPtxBuilder(const KernelSite &site,
                                                     int threads) {
  return std::make_unique<PtxBuilder>(site, threads);
}
