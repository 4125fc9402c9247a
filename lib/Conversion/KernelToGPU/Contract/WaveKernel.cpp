// The main loops in which every wave both fetches and multiplies.

#include "Lower.h"
#include "WaveProduct.h"
#include "dnn/Codegen/Gfx.h"

using namespace dnn;
using namespace dnn::contract;

namespace {

class MainLoop {
public:
  MainLoop(KernelBuilder &b, const Plan &plan, const Tile &tile,
           const WaveProduct &product)
      : b(b), plan(plan), tile(tile), product(product),
        thread(b.waveId() * b.target.waveSize + b.laneId()),
        shared(b.allocateShared(plan.sharedBytes, 256)) {}

  /// The next step's loads fly while this step is multiplied, and wait in
  /// registers until LDS is free.
  Values throughRegisters() {
    size_t sumCount = product.zeros().size();
    Values initial = product.zeros();
    llvm::append_range(initial, load(opaqueStep(0)));

    Values results = b.loop(
        tile.steps, initial, [&](const Index &count, ValueRange carried) {
          ValueRange loaded = carried.drop_front(sumCount);
          Index stage = stageAt(count);
          // With two stages, the one barrier also frees the stage before.
          if (plan.fields.stages == 1 && tile.steps.max() > 1)
            b.barrier();
          store(opaqueStep(count), loaded, stage);
          b.barrier();

          Values next(loaded);
          Predicate more = Predicate::inRange(count + 1, tile.steps);
          if (plan.fields.interleave && !more.isNever()) {
            // One basic block, at the price of fetching the last step twice.
            next = load(opaqueStep(minOf(count + 1, tile.steps - 1)));
          } else if (!more.isNever()) {
            next = b.ifElse(
                b.condition(more), [&] { return load(opaqueStep(count + 1)); },
                [&] { return next; });
          }
          Values sums = product.accumulate(carried.take_front(sumCount), stage);
          if (plan.fields.interleave)
            interleave(next.size());
          llvm::append_range(sums, next);
          return sums;
        });
    results.truncate(sumCount);
    return results;
  }

  /// Loads go straight into a ring of stages, several steps ahead.
  Values direct() {
    int ahead = plan.fields.stages - 1;
    for (int i = 0; i < ahead; ++i)
      copy(i);
    int perStep =
        plan.feeds[Rows].fetch.slots() + plan.feeds[Columns].fetch.slots();
    Values sums = b.loop(
        tile.steps, product.zeros(), [&](const Index &count, ValueRange sums) {
          awaitCopies((ahead - 1) * perStep, "\n\ts_barrier");
          copy(count + ahead);
          Operation *before = &b.ops.getInsertionBlock()->back();
          Values next = product.accumulate(sums, stageAt(count));
          for (Operation *op = before->getNextNode(); op;
               op = op->getNextNode())
            if (op->getName().getStringRef() == "llvm.load")
              setScopes(op, "reads", "copies");
          return next;
        });
    awaitCopies(0, "");
    return sums;
  }

private:
  /// A step of which nothing is known, so that all steps make the same loads
  /// and one iteration can store what another has loaded.
  Index opaqueStep(const Index &count) {
    return b.index(b.i32(minOf(tile.firstStep + count, tile.lastStep)), 0,
                   tile.lastStep, true);
  }

  Index stageAt(const Index &count) const {
    return shared + count % plan.fields.stages * plan.stageBytes;
  }

  ThreadFetch fetchOf(Side side, const Index &step,
                      const Predicate &wanted = {}) const {
    const Feed &feed = plan.feeds[side];
    return ThreadFetch(b, tile, side, feed.fetch, feed.layout, thread, step,
                       wanted, feed.direct);
  }

  Values load(const Index &step) {
    Values loaded = fetchOf(Rows, step).load();
    llvm::append_range(loaded, fetchOf(Columns, step).load());
    return loaded;
  }

  void store(const Index &step, ValueRange loaded, const Index &stage) {
    for (Side side : kSides)
      loaded =
          fetchOf(side, step).store(loaded, stage + plan.feeds[side].offset);
  }

  /// Asks the scheduler to spread the loads evenly among the matrix
  /// instructions.
  void interleave(int loads) {
    enum Kind { Matrix = 0x8, GlobalRead = 0x20, SharedRead = 0x100 };
    auto group = [&](Kind kind, int count) {
      if (count)
        b.intrinsic("llvm.amdgcn.sched.group.barrier", nullptr,
                    {b.i32(kind), b.i32(count), b.i32(0)});
    };
    int slices = std::clamp(loads, 1, 8), reads = product.readCount() / 2;
    auto part = [&](int total, int i) {
      return total * (i + 1) / slices - total * i / slices;
    };
    group(SharedRead, product.readCount() - reads);
    for (int i = 0; i < slices; ++i) {
      group(GlobalRead, part(loads, i));
      group(SharedRead, part(reads, i));
      group(Matrix, part(product.instructionCount() / 2, i));
    }
  }

  /// Steps beyond the last are copied too, so that the wait counts never
  /// change: masked if the sum is short, else as the last step again, which is
  /// free of vector instructions.
  void copy(const Index &count) {
    bool masked = tile.steps.min() < 16;
    Index step = masked ? stepOf(b, tile, count, plan.fields.stages)
                        : opaqueStep(minOf(count, tile.steps - 1));
    Predicate wanted =
        masked ? Predicate::inRange(count, tile.steps) : Predicate();
    for (Side side : kSides) {
      int slot = 0;
      fetchOf(side, step, wanted)
          .forEachCopy([&](const Buffer &buffer, const Gather::Load &load,
                           const Index &) {
            auto at = *static_cast<GfxBuilder &>(b).bufferAddress(
                buffer, load.offset, 16, load.valid);
            // The instruction adds 16 bytes for each lane itself.
            Value destination = b.sharedAddress(
                stageAt(count) + plan.feeds[side].offset +
                (b.waveId() * b.target.waveSize + slot++ * b.threads) * 16);
            b.make("rocdl.raw.ptr.buffer.load.lds", nullptr,
                   {at.descriptor, destination, b.i32(16), at.lane, at.scalar,
                    b.i32(0), b.i32(0)});
            setScopes(&*std::prev(b.ops.getInsertionPoint()), "copies",
                      "reads");
          });
    }
  }

  /// LLVM would wait for every copy before each read of LDS, not knowing that
  /// they are in different stages; these scopes tell it, and awaitCopies()
  /// takes over.
  void setScopes(Operation *op, StringRef own, StringRef other) {
    auto scope = [&](StringRef name) {
      return b.ops.getArrayAttr(b.attribute(
          ("#llvm.alias_scope<id = \"" + name + "\", domain = <id = \"ring\">>")
              .str()));
    };
    op->setAttr("alias_scopes", scope(own));
    op->setAttr("noalias_scopes", scope(other));
  }

  void awaitCopies(int pending, StringRef then) {
    b.assembly(("s_waitcnt vmcnt(" + Twine(std::min(pending, 63)) +
                ") lgkmcnt(0)" + then)
                   .str(),
               "~{memory}", {}, {});
  }

  KernelBuilder &b;
  const Plan &plan;
  const Tile &tile;
  const WaveProduct &product;
  Index thread;
  int64_t shared;
};

} // namespace

void contract::buildWaveKernel(KernelBuilder &b, const Plan &plan) {
  // Where LDS leaves room for more, a cap on registers would only risk spills.
  b.setResidentWorkgroups(std::max(
      1, b.target.residentWorkgroups(plan.threads,
                                     std::max(plan.registers + 64, 160),
                                     plan.sharedBytes)));
  Point extents = extentsOf(b, plan.contraction());
  b.forEachWorkgroup(plan.tiling.tileCount(extents), [&](const Index &number) {
    Tile tile(plan.tiling, extents, number);
    tile.prepare(b);
    WaveProduct product(b, plan);
    MainLoop loop(b, plan, tile, product);
    Values sums = plan.fields.direct ? loop.direct() : loop.throughRegisters();

    Epilogue epilogue(b, tile);
    for (int row = 0; row < product.rowRepeats(); ++row) {
      SmallVector<Fragment> fragments = product.fragments(sums, row);
      epilogue.compute(fragments);
      epilogue.store(fragments);
    }
  });
}
