// Registers the kernel dialect and implements its attributes.

#include "OpSupport.h"
#include "dnn/Support/Suggest.h"
#include "dnn/Target/Target.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/MathExtras.h"

using namespace dnn;
using namespace dnn::kernel;

static ParseResult parseConfig(AsmParser &parser, Config &config) {
  return parser.parseCommaSeparatedList(
      AsmParser::Delimiter::LessGreater, [&]() -> ParseResult {
        StringRef name;
        int32_t value = 0;
        if (parser.parseKeyword(&name) || parser.parseEqual() ||
            parser.parseInteger(value))
          return failure();
        if (!config.fields.emplace(name.str(), value).second)
          return parser.emitError(parser.getNameLoc())
                 << "the config gives '" << name << "' twice";
        return success();
      });
}

static void printConfig(AsmPrinter &printer, const Config &config) {
  printer << '<';
  llvm::interleaveComma(config.fields, printer, [&](const auto &field) {
    printer << field.first << " = " << field.second;
  });
  printer << '>';
}

#include "dnn/Dialect/Kernel/IR/KernelDialect.cpp.inc"
#include "dnn/Dialect/Kernel/IR/KernelEnums.cpp.inc"
#include "dnn/Dialect/Kernel/IR/KernelInterfaces.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "dnn/Dialect/Kernel/IR/KernelAttrs.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "dnn/Dialect/Kernel/IR/KernelTypes.cpp.inc"

void KernelDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "dnn/Dialect/Kernel/IR/KernelAttrs.cpp.inc" // NOLINT(readability-duplicate-include)
      >();
  addTypes<TensorMapType>();
  addOperations<
#define GET_OP_LIST
#include "dnn/Dialect/Kernel/IR/KernelOps.cpp.inc"
      >();
}

LogicalResult KernelDialect::verifyOperationAttribute(Operation *op,
                                                      NamedAttribute named) {
  StringAttr name = named.getName();
  Attribute value = named.getValue();
  auto count = dyn_cast<IntegerAttr>(value);
  bool isCount =
      count && count.getType().isSignlessInteger(64) && count.getInt() >= 0;
  if (name == kTargetAttrName      ? isa<TargetAttr>(value)
      : name == kMaySpillAttrName  ? isa<UnitAttr>(value)
      : name == kUncappedAttrName  ? isa<UnitAttr>(value)
      : name == kReplacedAttrName  ? isa<StringAttr>(value)
      : name == kWorkspaceAttrName ? isa<size::ValueAttr>(value)
                                   : name == kGroupAttrName && isCount)
    return success();
  return op->emitError() << "the kernel dialect has no attribute " << name
                         << " = " << value;
}

static LogicalResult verifyFields(function_ref<InFlightDiagnostic()> emitError,
                                  const Config &config,
                                  ArrayRef<StringRef> known) {
  for (const auto &[name, value] : config.fields)
    if (!llvm::is_contained(known, name))
      return emitError() << "unknown config field '" << name << "'"
                         << didYouMean(name, known);
  return success();
}

// NOLINTBEGIN(performance-unnecessary-value-param): TableGen declares these.
LogicalResult
ContractConfigAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                           Config values) {
  return verifyFields(emitError, values, ContractConfig::names());
}

LogicalResult
ReduceConfigAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                         Config values) {
  return verifyFields(emitError, values, ReduceConfig::names());
}
// NOLINTEND(performance-unnecessary-value-param)

LogicalResult TargetAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                 StringRef id, unsigned cuCount) {
  if (llvm::Error error = Target::parse(id).takeError())
    return emitError() << llvm::toString(std::move(error));
  if (cuCount > 1 << 16)
    return emitError() << "expected at most 65536 compute units, got "
                       << cuCount;
  return success();
}

static ParseResult parseList(AsmParser &parser, Sizes &sizes) {
  FailureOr<Sizes> list = size::parseList(parser);
  sizes = list.value_or(Sizes());
  return LogicalResult(list);
}

Attribute ViewAttr::parse(AsmParser &parser, Type) {
  SMLoc location = parser.getCurrentLocation();
  AffineMap map;
  Sizes sizes, strides, symbols;
  FailureOr<Size> offset = Size(0);
  if (parser.parseLess() || parser.parseAffineMap(map) || parser.parseComma() ||
      parser.parseKeyword("sizes") || parseList(parser, sizes) ||
      parser.parseComma() || parser.parseKeyword("strides") ||
      parseList(parser, strides))
    return {};
  SmallVector<Edge> edges;
  auto parseEdge = [&]() -> ParseResult {
    FailureOr<Edge> edge = FieldParser<Edge>::parse(parser);
    edges.push_back(edge.value_or(Edge::Mask));
    return LogicalResult(edge);
  };
  auto parseClause = [&]() -> ParseResult {
    if (succeeded(parser.parseOptionalKeyword("edges")))
      return parser.parseCommaSeparatedList(AsmParser::Delimiter::Square,
                                            parseEdge);
    if (succeeded(parser.parseOptionalKeyword("symbols")))
      return parseList(parser, symbols);
    if (parser.parseKeyword("offset"))
      return failure();
    offset = size::parseOne(parser);
    return LogicalResult(offset);
  };
  while (succeeded(parser.parseOptionalComma()))
    if (parseClause())
      return {};
  if (parser.parseGreater())
    return {};
  return parser.getChecked<ViewAttr>(
      location, parser.getContext(), map, ArrayRef(sizes), ArrayRef(strides),
      *offset, ArrayRef(symbols), ArrayRef(edges));
}

void ViewAttr::print(AsmPrinter &printer) const {
  printer.getStream() << '<' << getMap();
  size::printList(printer << ", sizes ", getContext(), getSizes());
  size::printList(printer << ", strides ", getContext(), getStrides());
  if (getOffset() != 0)
    size::printOne(printer << ", offset ", getContext(), getOffset());
  if (!getSymbols().empty())
    size::printList(printer << ", symbols ", getContext(), getSymbols());
  if (!getEdges().empty()) {
    llvm::interleaveComma(getEdges(), printer << ", edges [");
    printer << ']';
  }
  printer << '>';
}

bool kernel::isAffineGiven(AffineMap map, ArrayRef<Size> symbols) {
  return map.getNumSymbols() <= symbols.size() &&
         llvm::all_of(symbols, [](const Size &s) { return s.min() > 0; }) &&
         llvm::all_of(bindSymbols(map, largestOf(symbols)).getResults(),
                      [](AffineExpr e) { return e.isPureAffine(); });
}

// NOLINTBEGIN(performance-unnecessary-value-param): TableGen declares it.
LogicalResult ViewAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                               AffineMap map, size::List sizes,
                               size::List strides, Size offset,
                               size::List symbols, ArrayRef<Edge> edges) {
  if (!edges.empty() && edges.size() != map.getNumResults())
    return emitError() << "expected an edge for each of " << map.getNumResults()
                       << " coordinates, got " << edges.size();
  if (sizes.size() != map.getNumResults() || strides.size() != sizes.size())
    return emitError() << "expected a size and a stride for each of "
                       << map.getNumResults() << " coordinates, got "
                       << sizes.size() << " and " << strides.size();
  if (!isAffineGiven(map, symbols))
    return emitError() << "expected coordinates that are affine in the loops";
  for (auto [size, stride] : llvm::zip(sizes, strides))
    if (size.min() < 1 || stride.min() < 0 || offset.min() < 0)
      return emitError() << "expected positive sizes, and no negative stride "
                            "or offset";
  if ((offset + spannedElements(sizes, strides)).max() >= kUnbounded / 2)
    return emitError() << "the view's span overflows 2^59";
  return success();
}
// NOLINTEND(performance-unnecessary-value-param)

bool ViewAttr::isStatic() const {
  return areStatic(getSizes()) && areStatic(getStrides()) &&
         getOffset().isStatic() && getSymbols().empty();
}

static ViewAttr fix(ViewAttr view, int64_t Dimension::*value) {
  if (view.isStatic())
    return view;
  auto replace = [&](const Dimension &d) { return Size(d.*value); };
  return ViewAttr::get(
      bindSymbols(view.getMap(),
                  typicalOf(substitute(view.getSymbols(), replace))),
      substitute(view.getSizes(), replace),
      substitute(view.getStrides(), replace),
      view.getOffset().substitute(replace), {}, view.getEdges());
}

ViewAttr ViewAttr::getTypical() const {
  return fix(*this, &Dimension::typical);
}
ViewAttr ViewAttr::getLargest() const { return fix(*this, &Dimension::max); }

AffineExpr kernel::getSymbolFor(const Size &size, Sizes &symbols,
                                MLIRContext *context) {
  if (size.isStatic())
    return getAffineConstantExpr(size.constant(), context);
  if (!llvm::is_contained(symbols, size))
    symbols.push_back(size);
  return getAffineSymbolExpr(llvm::find(symbols, size) - symbols.begin(),
                             context);
}

AffineMap kernel::bindSymbols(AffineMap map, ArrayRef<int64_t> values) {
  if (!map.getNumSymbols())
    return map;
  return map.replaceDimsAndSymbols(
      {}, getAffineConstantExprs(values, map.getContext()), map.getNumDims(),
      0);
}
