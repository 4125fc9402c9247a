// Builders and verifiers of kernel.contract and the launch plan's ops.

#include "OpSupport.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringExtras.h"

using namespace dnn;
using namespace dnn::kernel;
using enum LoopRole;

static ParseResult parseExtents(OpAsmParser &parser, size::ListAttr &list) {
  FailureOr<Sizes> sizes = size::parseList(parser);
  if (succeeded(sizes))
    list = size::ListAttr::get(parser.getContext(), *sizes);
  return LogicalResult(sizes);
}

static void printExtents(OpAsmPrinter &printer, Operation *op,
                         size::ListAttr list) {
  size::printList(printer, op->getContext(), list.getValues());
}

static ParseResult parseSize(OpAsmParser &parser, size::ValueAttr &value) {
  FailureOr<Size> size = size::parseOne(parser);
  if (succeeded(size))
    value = size::ValueAttr::get(parser.getContext(), *size);
  return LogicalResult(size);
}

static void printSize(OpAsmPrinter &printer, Operation *op,
                      size::ValueAttr value) {
  size::printOne(printer, op->getContext(), value.getValue());
}

#define GET_OP_CLASSES
#include "dnn/Dialect/Kernel/IR/KernelOps.cpp.inc"

SmallVector<KernelOp> kernel::getKernelOps(Operation *root) {
  SmallVector<KernelOp> ops;
  root->walk([&](KernelOp op) { ops.push_back(op); });
  return ops;
}

MemRefType kernel::getBufferType(const Size &elements, Type element) {
  return MemRefType::get(elements.isStatic() ? elements.constant()
                                             : ShapedType::kDynamic,
                         element);
}

ArrayRef<Size> kernel::getFacts(Operation *op) {
  auto variants = dyn_cast_or_null<VariantsOp>(op->getParentOp());
  return variants ? variants.getConditionsOf(*op->getParentRegion())
                  : ArrayRef<Size>();
}

int64_t kernel::getMostElements(KernelOp op, Value buffer) {
  if (auto type = cast<MemRefType>(buffer.getType()); type.hasStaticShape())
    return type.getNumElements();
  int64_t most = 0;
  for (OpOperand &operand : op->getOpOperands())
    if (operand.get() == buffer)
      most = std::max(most, op.getView(operand.getOperandNumber())
                                .getSpan()
                                .range(getFacts(op))
                                .max);
  return most;
}

SmallVector<Type, 2> kernel::elementTypes(ValueRange buffers) {
  return llvm::map_to_vector<2>(
      buffers, [](Value buffer) { return getElementTypeOrSelf(buffer); });
}

static std::string spell(ArrayRef<LoopRole> roles) {
  return "[" + llvm::join(llvm::map_range(roles, stringifyLoopRole), ", ") +
         "]";
}

LogicalResult kernel::verifyRoles(KernelOp op, AffineMap map,
                                  ArrayRef<LoopRole> allowed,
                                  const Twine &what) {
  for (auto [loop, role] : llvm::enumerate(op.getRoles()))
    if (!llvm::is_contained(allowed, role) && map.isFunctionOfDim(loop))
      return op.emitOpError() << what << " uses loop " << loop << " of role "
                              << stringifyLoopRole(role)
                              << "; expected only the roles " << spell(allowed);
  return success();
}

LogicalResult kernel::verifyLoopsAndViews(KernelOp op,
                                          ArrayRef<LoopRole> roles) {
  ArrayRef<Size> extents = op.getExtents();
  ArrayAttr views = op.getViews();
  if (op.getRoles().size() != extents.size() ||
      llvm::count(op.getRoles(), Split) > 1 ||
      !llvm::all_of(op.getRoles(), [&](LoopRole role) {
        return llvm::is_contained(roles, role);
      }))
    return op.emitOpError()
           << "expected one of " << spell(roles) << " for each of "
           << extents.size() << " loops, and at most one s, got "
           << spell(op.getRoles());
  if (std::string name = op.getSymbol();
      name.empty() || llvm::isDigit(name.front()) ||
      !llvm::all_of(name, [](char c) { return llvm::isAlnum(c) || c == '_'; }))
    return op.emitOpError()
           << "expected a C identifier for kernel_name, got '" << name << "'";
  for (auto [loop, extent] : llvm::enumerate(extents))
    if (extent.min() < 1)
      return op->emitOpError() << "expected a positive extent for loop " << loop
                               << ", got " << extent.min();
  if (views.size() != op->getNumOperands())
    return op->emitOpError() << "expected " << op->getNumOperands()
                             << " views, got " << views.size();
  for (auto [i, view] : llvm::enumerate(views.getAsRange<ViewAttr>())) {
    if (view.getMap().getNumDims() != extents.size())
      return op->emitOpError()
             << "expected view " << i << " to take " << extents.size()
             << " loops, got " << view.getMap().getNumDims();
    int64_t size = cast<MemRefType>(op->getOperand(i).getType()).getDimSize(0);
    // A variant's sizes may be checked to equal static ones only at launch.
    if (int64_t span = view.getSpan().min();
        ShapedType::isStatic(size) && span > size)
      return op->emitOpError() << "view " << i << " spans " << span
                               << " elements of a buffer of " << size;
  }
  return success();
}

void ContractOp::build(OpBuilder &builder, OperationState &state, Value lhs,
                       Value rhs, ValueRange inputs, ValueRange outputs,
                       ArrayRef<LoopRole> roles, ArrayRef<Size> extents,
                       ArrayRef<ViewAttr> views, Type accumulator,
                       ValueRange prologueInputs) {
  SmallVector<Attribute> attributes(views.begin(), views.end());
  build(builder, state, lhs, rhs, inputs, outputs, prologueInputs, ValueRange(),
        Value(), ViewAttr(), ViewAttr(), false, false, false, roles, extents,
        builder.getArrayAttr(attributes), {}, {}, {}, {});
  Block &block = state.regions.front()->emplaceBlock();
  block.addArgument(accumulator, state.location);
  for (Value input : inputs)
    block.addArgument(getElementTypeOrSelf(input), state.location);
}

static LogicalResult verifyPrologue(ContractOp op) {
  if (op.getPrologue().empty() && op.getPrologueInputs().empty())
    return success();
  SmallVector<Type, 2> types = elementTypes(op.getLhs());
  llvm::append_range(types, elementTypes(op.getPrologueInputs()));
  Block *block = op.getPrologue().empty() ? nullptr : &op.getPrologue().front();
  if (!block || op.getDomain() ||
      !llvm::equal(block->getArgumentTypes(), types) || block->empty() ||
      !isa<YieldOp>(block->back()) ||
      !llvm::equal(block->back().getOperandTypes(), ArrayRef(types.front())))
    return op.emitOpError("expected a prologue from an element of lhs and of "
                          "each of its inputs to one of lhs, and no domain");
  return success();
}

static LogicalResult verifyMoments(ContractOp op) {
  ViewAttr view = op.getMomentsAttr();
  if (!op.getPartials().empty() &&
      (!view || op.getPartials().size() != 3 ||
       !llvm::all_of(elementTypes(op.getPartials()),
                     llvm::IsaPred<Float32Type>)))
    return op.emitOpError("expected three partials of f32, and moments");
  if (view && (view.getSizes().size() != 2 || !view.getSymbols().empty() ||
               view.getMap().getNumDims() != op.getExtents().size() ||
               !elementTypes(op.getOutputs()).front().isFloat()))
    return op.emitOpError(
        "expected moments of floats, which map the loops to a "
        "channel and an image");
  return success();
}

LogicalResult ContractOp::verify() {
  if (getOutputs().empty())
    return emitOpError("expected at least one output");
  if (failed(verifyLoopsAndViews(*this, {Batch, M, N, K, Split})))
    return failure();
  const SmallVector<LoopRole> allowed[] = {
      {Batch, M, K}, {Batch, N, K}, {Batch, M, N, Split}};
  size_t firstSide = 2 + getInputs().size() + getOutputs().size();
  for (unsigned i = 0; i < getNumOperands(); ++i) {
    bool isSide = i - firstSide < getPrologueInputs().size();
    if (failed(verifyRoles(*this, getView(i).getMap(),
                           allowed[isSide ? 0 : std::min(i, 2U)],
                           "view " + Twine(i))))
      return failure();
    if (i > 0 && !isSide && !getView(i).getEdges().empty())
      return emitOpError(
          "expected edges only on lhs and the prologue's inputs");
  }
  if (failed(verifyPrologue(*this)) || failed(verifyMoments(*this)))
    return failure();
  for (Attribute view : getViews())
    if (!cast<ViewAttr>(view).getSymbols().empty())
      return emitOpError("expected views without symbols");
  if (getDomain() && !getDomain()->getSymbols().empty())
    return emitOpError("expected a domain without symbols");
  if (getDomain() && getDomain()->getMap().getNumDims() != getExtents().size())
    return emitOpError() << "expected the domain to take "
                         << getExtents().size() << " loops, got "
                         << getDomain()->getMap().getNumDims();

  Block &block = getEpilogue().front();
  if (block.getNumArguments() == 0 ||
      !llvm::equal(TypeRange(block.getArguments().drop_front()),
                   elementTypes(getInputs())))
    return emitOpError("expected the epilogue to take the sum and one element "
                       "of each input");
  if (getSegments() &&
      getElementTypeOrSelf(getSegments()) != getAccumulatorType())
    return emitOpError() << "expected segments of " << getAccumulatorType()
                         << ", the type of the sum";
  auto yield = block.empty() ? YieldOp() : dyn_cast<YieldOp>(block.back());
  if (!yield ||
      !llvm::equal(yield.getOperandTypes(), elementTypes(getOutputs())))
    return emitOpError("expected the epilogue to yield one element of each "
                       "output");
  return success();
}

LogicalResult VariantsOp::verify() {
  if (getCases().empty() || getCases().size() != getConditions().size())
    return emitOpError("expected a list of conditions for each region");
  if (getCases().size() > 1 && !getConditionsOf(getCases().back()).empty())
    return emitOpError("expected the last of several regions to have no "
                       "conditions");
  if (isa<VariantsOp>((*this)->getParentOp()))
    return emitOpError("cannot be nested");
  return success();
}

LogicalResult AllocOp::verify() {
  if (getType().hasStaticShape() == getElements().has_value())
    return emitOpError("expected elements if and only if the size is dynamic");
  return success();
}

LogicalResult LaunchOp::verify() {
  if (getSizes().value_or(ArrayRef<Size>()).size() !=
      getSizeKinds().value_or(ArrayRef<SizeKind>()).size())
    return emitOpError("expected a kind for each size");
  return success();
}

LogicalResult LaunchOp::verifySymbolUses(SymbolTableCollection &symbols) {
  // Compiled code has no symbols of its own.
  if (symbols.lookupNearestSymbolFrom<CodeOp>(*this,
                                              getKernel().getRootReference()) ||
      symbols.lookupNearestSymbolFrom(*this, getKernel()))
    return success();
  return emitOpError() << "launches " << getKernel()
                       << ", which the module lacks";
}
