// Collects each fusion group's kernel ops, and attaches their configs.

#include "dnn/Tuning/Selection/SelectConfigs.h"

#include "dnn/Support/Error.h"
#include "dnn/Support/FatalErrors.h"
#include "mlir/IR/Threading.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"

#include <map>

using namespace dnn;
using kernel::KernelOp;

/// The configs that the kernel ops have, if any has one.
static std::string getWrittenConfig(const GroupOps &group) {
  SmallVector<std::string> parts;
  for (KernelOp kernelOp : group.kernelOps)
    parts.push_back(kernelOp.getConfigValues().value_or(Config()).str());
  return llvm::all_of(parts, std::mem_fn(&std::string::empty))
             ? ""
             : llvm::join(parts, ";");
}

std::vector<GroupOps> dnn::collectGroups(Operation *root) {
  std::vector<GroupOps> groups;
  auto placeOf = [](KernelOp op) {
    return std::pair(op->getBlock(), op->getAttr(kernel::kGroupAttrName));
  };
  for (KernelOp op : kernel::getKernelOps(root)) {
    if (groups.empty() || !placeOf(op).second ||
        placeOf(op) != placeOf(groups.back().kernelOps.back()))
      groups.emplace_back();
    groups.back().kernelOps.push_back(op);
    groups.back().key = op.getKey().value_or("");
  }
  return groups;
}

void dnn::attachConfig(const GroupOps &group, StringRef config,
                       ConfigSource source) {
  for (auto [kernelOp, values] : llvm::zip_equal(
           group.kernelOps, llvm::cantFail(parseGroupConfig(config)))) {
    KernelOp(kernelOp).setConfigValues(values);
    KernelOp(kernelOp).setConfigSource(source);
  }
}

llvm::Expected<std::vector<Selection>>
dnn::selectConfigs(Operation *root, const Target &target,
                   const Selector &selector, StringRef explicitConfig,
                   bool requireRecord) {
  std::vector<Selection> selections;
  std::vector<GroupOps> groups = collectGroups(root);
  if (groups.empty() && !explicitConfig.empty())
    return makeError("a config cannot be applied, since the kernels have been "
                     "tiled already");
  auto getSettled = [&](const GroupOps &group) -> std::optional<ConfigSource> {
    for (KernelOp op : group.kernelOps)
      if (op.getConfigSource() && explicitConfig.empty())
        return op.getConfigSource();
    return std::nullopt;
  };
  auto getGiven = [&](const GroupOps &group) {
    return explicitConfig.empty() ? getWrittenConfig(group)
                                  : explicitConfig.str();
  };
  // Takes `known` if it fits the group.
  auto select = [&](const GroupOps &group,
                    const Selection *known) -> llvm::Expected<Selection> {
    llvm::Expected<GroupSpace> space =
        GroupSpace::create(group.kernelOps, target);
    if (!space)
      return space.takeError();
    // A key leaves out where a group lies in a concat, which may bar a config.
    if (known && !group.key.empty() && !space->whyIllegal(known->config))
      return *known;
    return selector.select(
        {target.name.str(), group.key, unsigned(target.computeUnits)}, *space,
        getGiven(group), requireRecord);
  };

  // A search is slow, and a network repeats its groups. So the first of each
  // kind is searched ahead, on the context's threads.
  struct First {
    const GroupOps *group;
    std::optional<Selection> selection;
    std::string error;
  };
  llvm::MapVector<std::string, First, std::map<std::string, unsigned>> firsts;
  auto kindOf = [&](const GroupOps &group) {
    return group.key + " " + getGiven(group);
  };
  for (const GroupOps &group : groups)
    if (!getSettled(group))
      firsts.insert({kindOf(group), {&group}});
  parallelForEach(root->getContext(), firsts, [&](auto &entry) {
    First &first = entry.second;
    first.error = catchAllErrors([&] {
      return select(*first.group, nullptr).moveInto(first.selection);
    });
  });

  for (const GroupOps &group : groups) {
    if (std::optional<ConfigSource> source = getSettled(group)) {
      selections.push_back({getWrittenConfig(group), *source});
      continue;
    }
    const First &first = firsts[kindOf(group)];
    if (!first.selection)
      return makeError("{0}", first.error);
    llvm::Expected<Selection> selection =
        first.group == &group ? *first.selection
                              : select(group, &*first.selection);
    if (!selection)
      return selection.takeError();
    attachConfig(group, selection->config, selection->source);
    selections.push_back(std::move(*selection));
  }
  return selections;
}
