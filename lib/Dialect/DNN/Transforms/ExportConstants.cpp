// dnn-export-constants: moves weights out of a function, into .npy files.

#include "dnn/Dialect/DNN/Boundary.h"
#include "dnn/Dialect/DNN/DNNDialect.h"
#include "dnn/Dialect/DNN/Passes.h"
#include "dnn/Support/Error.h"
#include "dnn/Support/Status.h"
#include "dnnrt/HostTensor.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FileSystem.h"

namespace dnn {
#define GEN_PASS_DEF_EXPORTCONSTANTS
#include "dnn/Dialect/DNN/Passes.h.inc"
} // namespace dnn

using namespace dnn;

namespace {

llvm::Error save(ElementsAttr value, const std::string &folder,
                 StringRef name) {
  std::optional<rt::ElementType> type =
      rt::parseElementType(llvm::formatv("{0}", value.getElementType()).str());
  if (!type)
    return makeError("an argument cannot hold {0}", value.getElementType());
  auto tensor =
      rt::HostTensor::create(*type, value.getShapedType().getShape().vec());
  if (!tensor.ok())
    return toError(tensor);

  ArrayRef<char> bytes;
  if (auto dense = dyn_cast<DenseElementsAttr>(value))
    bytes = dense.getRawData();
  else if (auto resource = dyn_cast<DenseResourceElementsAttr>(value))
    bytes = resource.getData();
  if (bytes.size() != tensor->getByteSize())
    return makeError("expected {0} bytes of dense data but got {1}",
                     tensor->getByteSize(), bytes.size());
  llvm::copy(bytes, tensor->data());

  if (std::error_code code = llvm::sys::fs::create_directories(folder))
    return makeError("cannot create '{0}': {1}", folder, code.message());
  return toError(rt::writeNpy(folder + "/" + name.str() + ".npy", *tensor));
}

struct ExportConstantsPass
    : dnn::impl::ExportConstantsBase<ExportConstantsPass> {
  using Base::Base;

  void runOnOperation() override {
    unsigned count = 0;
    for (auto entry : getOperation().getOps<FunctionOpInterface>())
      if (entry.isPublic() && !entry.isExternal() &&
          failed(exportFrom(entry, count)))
        return signalPassFailure();
  }

  LogicalResult exportFrom(FunctionOpInterface entry, unsigned &count) {
    FailureOr<Boundary> boundary = Boundary::of(entry);
    if (failed(boundary))
      return failure();
    llvm::StringSet<> taken;
    for (const BoundaryTensor &tensor :
         llvm::concat<BoundaryTensor>(boundary->arguments, boundary->results))
      taken.insert(tensor.name);

    Builder builder(entry);
    for (Operation &op : llvm::make_early_inc_range(entry.front())) {
      ElementsAttr value;
      if (!matchPattern(&op, m_Constant(&value)) ||
          isa<SplatElementsAttr>(value) || op.use_empty())
        continue;
      std::string name;
      do
        name = "const" + std::to_string(count++);
      while (taken.contains(name));
      if (llvm::Error error = save(value, folder, name))
        return emitError(op.getLoc(), "cannot export the constant: ")
               << llvm::toString(std::move(error));
      unsigned index = entry.getNumArguments();
      NamedAttribute named(kNameAttr, builder.getStringAttr(name));
      if (failed(entry.insertArgument(index, value.getType(),
                                      builder.getDictionaryAttr(named),
                                      op.getLoc())))
        return failure();
      op.getResult(0).replaceAllUsesWith(entry.getArgument(index));
      op.erase();
    }
    return success();
  }
};

} // namespace
