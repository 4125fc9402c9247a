// Builds the kernel that transposes tiles through LDS.

#include "Lower.h"
#include "Transfers.h"

using namespace dnn;
using namespace dnn::reduce;

namespace {

class ExchangeKernel {
public:
  ExchangeKernel(KernelBuilder &b, const Nest &nest, const Exchange &exchange)
      : b(b), nest(nest), exchange(exchange),
        tile(b.allocateShared(int64_t{exchange.tileRows()} * exchange.chunks *
                              kVectorBytes)) {
    for (unsigned loop : exchange.rowLoops) {
      rowExtents.push_back(b.size(nest.sizes[loop]));
      rows = rows * rowExtents.back();
    }
  }

  void build() {
    int columnsOfTile = exchange.chunks * exchange.width;
    Index across = ceilDiv(columns(), columnsOfTile);
    b.forEachWorkgroup(ceilDiv(rows, exchange.tileRows()) * across,
                       [&](const Index &number) {
                         firstRow = number / across * exchange.tileRows();
                         firstColumn = number % across * columnsOfTile;
                         read();
                         b.barrier();
                         write();
                       });
  }

private:
  Index columns() { return b.size(nest.sizes[exchange.columnLoop]); }

  /// For an element of the tile, in an operand.
  Access accessAt(const Nest::Operand &operand, const Index &row,
                  const Index &column) {
    SmallVector<Index> loops(nest.sizes.size());
    loops[exchange.columnLoop] = firstColumn + column;
    for (auto [loop, value] :
         llvm::zip(exchange.rowLoops, delinearize(firstRow + row, rowExtents)))
      loops[loop] = value;
    Access at = access(operand.view, loops, b.context());
    at.valid &= Predicate::inRange(firstRow + row, rows) &
                Predicate::inRange(firstColumn + column, columns());
    return at;
  }

  /// Swizzled, so that neighbouring lanes meet different banks both ways.
  Index placeOf(const Index &row, const Index &chunk) const {
    Index number = row * exchange.chunks + chunk;
    Index key = number / std::max(exchange.height * exchange.chunks, 8) % 8;
    return (number ^ key) * kVectorBytes + tile;
  }

  void read() {
    int lanes = Exchange::kThreads / exchange.chunks;
    Index row = b.threadId() % lanes * exchange.height,
          chunk = b.threadId() / lanes;
    const Nest::Operand &input = nest.operands.front();
    Transfers reads(b, input);
    SmallVector<unsigned> elements;
    for (int i = 0; i < exchange.height; ++i)
      for (int j = 0; j < exchange.width; ++j)
        elements.push_back(
            reads.add(accessAt(input, row + i, chunk * exchange.width + j)));
    reads.load();
    for (int i = 0; i < exchange.height; ++i) {
      Values parts;
      for (int j = 0; j < exchange.width; ++j)
        parts.push_back(reads.get(elements[i * exchange.width + j]));
      chunkType = vectorOf(parts.front().getType(), exchange.width);
      b.storeShared(placeOf(row + i, chunk), b.concat(parts));
    }
  }

  void write() {
    const Nest::Operand &output = nest.operands.back();
    Index chunk = b.threadId() % exchange.chunks;
    Transfers writes(b, output);
    for (int i = 0; i < exchange.height; ++i) {
      Index row = (b.threadId() + i * Exchange::kThreads) / exchange.chunks;
      Value vector = b.loadShared(chunkType, placeOf(row, chunk));
      for (int j = 0; j < exchange.width; ++j)
        writes.add(
            accessAt(output, row, chunk * exchange.width + j),
            b.inlineRegion(nest.op.getEpilogue(), b.slice(vector, j)).front());
    }
    writes.store();
  }

  KernelBuilder &b;
  const Nest &nest;
  const Exchange &exchange;
  int64_t tile;
  SmallVector<Index> rowExtents;
  Index rows = 1, firstRow, firstColumn;
  Type chunkType;
};

} // namespace

void reduce::buildExchange(KernelBuilder &b, const Nest &nest,
                           const Exchange &exchange) {
  ExchangeKernel(b, nest, exchange).build();
}
