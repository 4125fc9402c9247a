// Builds one gpu.func and its launch, hiding the target behind a few verbs.

#ifndef DNN_LIB_CONVERSION_KERNELTOGPU_BUILDER_KERNELBUILDER_H
#define DNN_LIB_CONVERSION_KERNELTOGPU_BUILDER_KERNELBUILDER_H

#include "dnn/Analysis/ElementTypes.h"
#include "dnn/Analysis/Index.h"
#include "dnn/Dialect/Kernel/IR/KernelOps.h"
#include "dnn/Target/Target.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

#include <memory>

namespace dnn {

using Values = SmallVector<Value>;

/// A buffer in global memory, as the kernel sees it.
struct Buffer {
  Value pointer;
  /// The type that the elements mean; values have its storageType().
  Type elementType;
  /// The most that it may have.
  int64_t elements = 0;
  bool isDynamic = false;
};

/// A kernel takes the place of `op`, and is defined in a new gpu.module.
struct KernelSite {
  kernel::KernelOp op;
  std::string moduleName;
  const Target &target;
  /// What the kernel's name adds to the op's.
  StringRef suffix = "";
};

class KernelBuilder {
public:
  static std::unique_ptr<KernelBuilder> create(const KernelSite &site,
                                               int threads);
  virtual ~KernelBuilder();
  /// Those whose ops kernels are made of.
  static void registerDialects(DialectRegistry &registry);

  /// Ends the kernel and puts its launch before the kernel op.
  void finish();

  const Target &target;
  const int threads;
  /// Inserts at the current place in the kernel.
  OpBuilder ops;
  const Location loc;

  // Arguments and the grid.

  /// Passes one of the kernel op's memrefs to the kernel, once.
  Buffer bind(Value memref);
  /// That of all its indices. A size that the kernel uses becomes an argument.
  IndexContext &context();
  Index size(const Size &value) { return context().size(value); }
  Index threadId();
  Index laneId();
  /// Known to be uniform.
  Index waveId();
  /// Launches `count` workgroups, which is a size, and builds
  /// `body` for the one with the given number. Counts beyond a grid's limits
  /// are fine.
  void forEachWorkgroup(const Index &count, function_ref<void(Index)> body);
  /// Launches at most `perCU` workgroups for each CU, to loop over `count`
  /// items in whole clusters; with 0, one for each item. Gives the workgroup's
  /// number and their count.
  std::pair<Index, Index> persistentGrid(const Index &count, int perCU,
                                         int cluster = 1);
  /// Caps registers so that this many workgroups fit on a CU; 0 does not.
  void setResidentWorkgroups(int count) { resident = count; }

  // Indices and conditions. Equal ones are emitted once.

  /// Wraps an i32 or i64 that is known to lie in [min, max].
  Index index(Value value, int64_t min, int64_t max, bool uniform = false);
  /// `value` where it is known to lie in [0, end), and `end` is a size.
  Index indexBelow(const Index &value, const Index &end, bool uniform = false);
  /// Wraps on overflow.
  Value i32(const Index &index);
  Value i64(const Index &index);
  Value condition(const Predicate &predicate);

  // Control flow.

  using LoopBody = function_ref<Values(Index, ValueRange)>;
  /// Runs `body` for begin, begin + step, ... below end, carrying `initial`.
  Values loop(const Index &begin, const Index &end, const Index &step,
              ValueRange initial, LoopBody body);
  Values loop(const Index &count, ValueRange initial, LoopBody body) {
    return loop(0, count, 1, initial, body);
  }
  /// The same, but it ends as soon as `done` gives true for what is carried.
  Values loopUntil(const Index &count, ValueRange initial,
                   function_ref<Value(ValueRange)> done, LoopBody body);
  void when(const Predicate &predicate, function_ref<void()> body);
  void when(Value condition, function_ref<void()> body);
  Values ifElse(Value condition, function_ref<Values()> thenBody,
                function_ref<Values()> elseBody);

  // Memory. Vectors of up to 16 bytes are one access, and wider ones several;
  // each must be aligned to its size.

  /// Gives zeros, and touches no memory, where `valid` is false.
  Value load(const Buffer &buffer, const Index &offset, int width,
             const Predicate &valid = {});
  /// The same for a uniform offset and predicate, and whole dwords that the
  /// kernel does not write first. On gfx that is one scalar load for the wave.
  Value loadUniform(const Buffer &buffer, const Index &offset, int width,
                    const Predicate &valid);
  void store(const Buffer &buffer, const Index &offset, Value value,
             const Predicate &valid = {});
  /// An !llvm.ptr<1> to an element.
  Value address(const Buffer &buffer, const Index &offset);
  /// Reserves LDS and gives its byte offset.
  int64_t allocateShared(int64_t bytes, int64_t alignment = 16);
  Value loadShared(Type type, const Index &byteOffset);
  void storeShared(const Index &byteOffset, Value value);
  /// An !llvm.ptr<3>.
  Value sharedAddress(const Index &byteOffset);

  // Lanes and waves working together.

  /// Waits for the workgroup and orders its LDS accesses.
  virtual void barrier() = 0;
  /// Orders LDS accesses among the lanes of one wave.
  virtual void waveBarrier() = 0;
  /// The value of lane `laneId() ^ mask`, for 32- and 64-bit scalars.
  Value shuffleXor(Value value, int mask);

  // Values.

  /// A scalar or a splat.
  Value constant(Type type, double value);
  Value integer(Type type, int64_t value);
  Value zero(Type type) { return constant(type, 0); }
  Value select(Value condition, Value ifTrue, Value ifFalse);
  Value bitcast(Value value, Type type);
  /// `width` elements of a vector, from `first` on.
  Value slice(Value vector, int first, int width = 1);
  /// Joins scalars or vectors of one element type.
  Value concat(ValueRange parts);
  /// Converts between numeric types, rounding to nearest even; scalars or
  /// vectors, held in the storage types of `from` and `to`.
  Value convert(Value value, Type from, Type to);
  /// Has each bf16 that was taken from a vector so far widened by one shift or
  /// mask of its word. The PTX back end would take two instructions for every
  /// other element.
  void widenBf16FromWords();
  /// Copies a region of scalar ops here and gives what it yields. Arguments and
  /// results are in storage types.
  Values inlineRegion(Region &region, ValueRange arguments);
  /// The same for each element of vectors of one width.
  Values mapRegion(Region &region, ValueRange arguments);

  /// Gives the result of an op that has exactly one, or else the op.
  template <typename Op, typename... Args>
  auto make(Args &&...args) {
    Op op = Op::create(ops, loc, std::forward<Args>(args)...);
    if constexpr (Op::template hasTrait<OpTrait::OneResult>())
      return Value(op->getResult(0));
    else
      return op;
  }
  /// Calls an LLVM intrinsic that has no op. `result` may be null.
  Value intrinsic(StringRef name, Type result, ValueRange operands = {});
  /// Inline assembly. Several results come back as a list.
  Values assembly(StringRef text, StringRef constraints, TypeRange results,
                  ValueRange operands, bool hasSideEffects = true);

  /// Adds an argument, for a host value that is no buffer.
  Value addArgument(Value host, Type type,
                    ArrayRef<NamedAttribute> attributes = {});
  kernel::KernelOp kernelOp;

protected:
  KernelBuilder(const KernelSite &site, int threads);

  /// One access of at most 16 bytes, of an integer type or a vector of i32.
  virtual Value loadBits(const Buffer &buffer, const Index &offset, Type bits,
                         const Predicate &valid) = 0;
  virtual void storeBits(const Buffer &buffer, const Index &offset, Value bits,
                         const Predicate &valid) = 0;
  virtual Value shuffleWord(Value word, int mask) = 0;
  /// Tells the compiler that all lanes have this i32.
  virtual Value makeUniform(Value word) = 0;
  enum class Id { Thread, Workgroup, WorkgroupY, WorkgroupCount };
  virtual Value readId(Id which) = 0;

  /// Builds at the kernel's start, so that the result can be used anywhere.
  Value atEntry(function_ref<Value()> build);
  Value loadPointer(Value pointer, Type type);
  void storePointer(Value pointer, Value value);
  Value offsetPointer(Value pointer, const Index &bytes);

  /// Launch properties that a target may set.
  bool dynamicShared = false, overlapsPrevious = false;

private:
  struct State;
  class Scope;
  Value materialize(const Index &index, bool wide);
  Value materialize(const Atom &atom, bool wide);
  Value divideBySize(Value value, const Size &divisor);
  Value sizeArgument(const Size &size, kernel::SizeKind kind);
  Index define(Value value, int64_t min, int64_t max, bool uniform, int depth,
               const Index &end = 0);
  Index idVariable(Id which, int64_t min, int64_t max, const Index &end = 0);

  int resident = 0;
  std::unique_ptr<State> state;
};

} // namespace dnn

#endif // DNN_LIB_CONVERSION_KERNELTOGPU_BUILDER_KERNELBUILDER_H
