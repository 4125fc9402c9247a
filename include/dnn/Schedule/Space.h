// The configs that one kernel op can take on one target.

#ifndef DNN_SCHEDULE_SPACE_H
#define DNN_SCHEDULE_SPACE_H

#include "dnn/Dialect/Kernel/IR/KernelOps.h"
#include "dnn/Target/Target.h"

#include <memory>
#include <optional>
#include <vector>

namespace dnn {

/// Raised whenever a change to the generators makes tuning records stale.
inline constexpr int kGeneratorVersion = 1;

class Space {
public:
  /// The space of a kernel op, which must outlive it. Fails, with the reason,
  /// where the target cannot run the kernel op with any config.
  static llvm::Expected<std::unique_ptr<Space>>
  create(kernel::KernelOp kernelOp, const Target &target);
  /// The fields of all kernel ops, to tell a misspelt field from another kernel
  /// op's.
  static std::vector<llvm::StringRef> allFields();

  virtual ~Space() = default;

  /// The fields that a config of this kernel op may have.
  virtual std::vector<llvm::StringRef> fields() const = 0;
  /// Whether a config that leaves `field` out is whole all the same.
  virtual bool isOptional(llvm::StringRef /*field*/) const { return false; }
  /// Whether the cost model may not choose such a config by itself.
  virtual bool needsTuning(const Config &) const { return false; }
  /// Legal configs worth trying, in no particular order; never empty.
  virtual std::vector<Config> enumerate() const = 0;
  /// The one test of legality: why `config` does not fit, or nothing.
  virtual std::optional<std::string> whyIllegal(const Config &config) const = 0;
  /// The cost model's guess for a legal config, in microseconds. Not a timing.
  virtual double estimate(const Config &config) const = 0;
  /// A slower path that the kernel op has to take here, to be announced once.
  virtual std::optional<std::string> fallback() const { return std::nullopt; }

  /// Those of enumerate() that need no tuning, best estimate first.
  std::vector<Config> ranked() const;
  /// The model's best legal config that has the values of `partial`, or why
  /// there is none. Fields of other kernel ops are ignored.
  llvm::Expected<Config> complete(const Config &partial) const;
};

/// Whether a config that spills may be replaced: nobody has asked for it or
/// timed it.
bool hasGuessedConfig(kernel::KernelOp op);

/// Gives each kernel op under `root` a legal config, the model's if it has
/// none, and then calls `action`. What that makes from the op inherits its
/// discardable attributes.
LogicalResult
forEachConfigured(Operation *root, const Target &target,
                  function_ref<LogicalResult(kernel::KernelOp, const Config &,
                                             StringRef fallback)>
                      action);

/// Makes the kernel ops SchedulableOps.
void registerScheduleModels(DialectRegistry &registry);

} // namespace dnn

#include "dnn/Schedule/Interfaces.h.inc"

#endif // DNN_SCHEDULE_SPACE_H
