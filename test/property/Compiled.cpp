// Compiles with chosen configs, and checks what the entry does.

#include "Compiled.h"

#include "dnn/Support/Error.h"
#include "dnn/Tuning/Selection/SelectConfigs.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/StringExtras.h"

#include <cstring>

namespace dnn::property {

template <typename T>
static llvm::Expected<T> unwrap(rt::Result<T> result) {
  if (!result.ok())
    return makeError("{0}", result.message());
  return std::move(*result);
}

llvm::Expected<std::unique_ptr<rt::Device>> openDevice(const Target &target,
                                                       bool hardware) {
  if (hardware)
    return unwrap(rt::Device::openFor(target.id()));
  return unwrap(target.isAMD()
                    ? rt::Device::openEmulator(DNN_EMULATOR_PATH, target.id())
                    : rt::Device::openCuda(0, DNN_SIMULATOR_PATH));
}

std::string writeFunction(const std::string &op,
                          const std::vector<std::string> &inputs,
                          const std::string &output) {
  auto type = [](llvm::StringRef tensor) {
    return "tensor<" + tensor.split(' ').first.str() + ">";
  };
  auto declare = [&](llvm::StringRef tensor) {
    std::string layout = tensor.split(' ').second.str();
    return type(tensor) +
           (layout.empty() ? "" : " {dnn.layout = \"" + layout + "\"}");
  };
  std::vector<std::string> arguments;
  for (auto [index, input] : llvm::enumerate(inputs))
    arguments.push_back("%" + llvm::utostr(index) + ": " + declare(input));
  std::string types = llvm::join(llvm::map_range(inputs, type), ", ");
  if (!op.starts_with("broadcast"))
    types = "(" + types + ")";
  return "func.func @f(" + llvm::join(arguments, ", ") + ") -> (" +
         declare(output) + ") {\n%y = dnn." + op + " : " + types + " -> " +
         type(output) + "\nreturn %y : " + type(output) + "\n}";
}

struct Compiled::State {
  MLIRContext context{MLIRContext::Threading::DISABLED};
  OwningOpRef<ModuleOp> source, lowered, fixed;
};

llvm::Expected<Compiled> Compiled::lower(const std::string &text,
                                         const Target &target) {
  Compiled compiled;
  compiled.target = target;
  State &state = *(compiled.state = std::make_shared<State>());
  DialectRegistry registry;
  registerCompilerDialects(registry);
  state.context.appendDialectRegistry(registry);
  {
    std::string message;
    ScopedDiagnosticHandler handler(
        &state.context, [&](Diagnostic &found) { message += found.str(); });
    state.source = parseSourceString<ModuleOp>(text, &state.context);
    if (!state.source)
      return makeError("{0}", message);
  }
  state.lowered = state.source->clone();
  if (llvm::Error error = lowerToKernelOps(*state.lowered, target))
    return error;
  return compiled;
}

Operation *Compiled::getFunction() const {
  return &state->fixed->getBody()->front();
}

/// Users and neighbouring records bring legal configs that the space would not
/// list, so this also wanders off the list.
static Config chooseConfig(const Space &space, Dice &dice) {
  std::vector<Config> listed = space.enumerate();
  Config config = dice.oneOf(listed);
  auto trySetting = [&](StringRef field, int64_t value) {
    Config changed = config;
    changed.set(field, value);
    if (llvm::is_contained(space.fields(), field) && !space.whyIllegal(changed))
      config = changed;
  };
  // Few problems allow a patch, and few of their configs have one. Stream-K is
  // listed only for large ones.
  trySetting("patch", dice.between(1, 3));
  if (int64_t workgroups = dice.oneOf({0, 0, 0, 2, 3, 10}))
    trySetting("stream_k", workgroups);
  for (int64_t tries = dice.oneOf({0, 4, 12}); tries > 0; --tries) {
    StringRef field = dice.oneOf(space.fields());
    int64_t value = config.get(field);
    trySetting(field, dice.oneOf({dice.oneOf(listed).get(field), value * 2,
                                  value / 2, value + 1}));
  }
  return config;
}

llvm::Expected<std::string> Compiled::chooseConfigs(Dice &dice) {
  std::vector<std::string> groups;
  for (const GroupOps &group : collectGroups(*state->lowered)) {
    llvm::Expected<GroupSpace> space =
        GroupSpace::create(group.kernelOps, target);
    if (!space)
      return space.takeError();
    std::vector<std::string> configs;
    for (const std::unique_ptr<Space> &one : space->getSpaces())
      configs.push_back(chooseConfig(*one, dice).str());
    attachConfig(group, groups.emplace_back(llvm::join(configs, ";")),
                 ConfigSource::Explicit);
  }
  return llvm::join(groups, " ");
}

llvm::Expected<GeneratedCode> Compiled::generate(const CodeOptions &options) {
  return generateCode(*state->lowered, target, options);
}

llvm::Expected<rt::Runner> Compiled::load(rt::Device &device,
                                          const rt::NamedSizes &named) {
  if (entry.plan.empty()) {
    llvm::Expected<GeneratedCode> code =
        generate({.usePtxas = !device.getInfo().emulated});
    if (!code)
      return code.takeError();
    entry = std::move(code->entry);
  }
  auto sizes = unwrap(rt::chooseSizes(entry, named, 0, {}));
  if (!sizes)
    return sizes.takeError();
  if (llvm::Error error =
          unwrap(rt::getOperandsAt(entry, *sizes)).moveInto(operands))
    return error;
  state->fixed = state->source->clone();
  if (llvm::Error error = fixSizes(*state->fixed, entry, *sizes))
    return error;
  if (failed(verify(*state->fixed)))
    return makeError("the inferred sizes are not those of the static function");
  auto runner = unwrap(rt::Runner::create(device, operands, *sizes));
  if (!runner)
    return runner.takeError();
  if (rt::Status status = runner->load(entry); !status.ok())
    return makeError("{0}", status.message());
  return runner;
}

/// Whether the gaps that strides leave in `tensor` hold the poison.
static bool hasCleanGaps(rt::HostTensor &tensor) {
  int64_t width = rt::getByteWidth(tensor.getType());
  char poison = char(rt::getPoisonByte(tensor.getType()));
  if (int64_t(tensor.getByteSize()) == tensor.getElementCount() * width)
    return true;
  for (int64_t position = 0; position < tensor.getElementCount(); ++position)
    std::memset(tensor.data() + tensor.getOffset(position) * width, poison,
                width);
  return StringRef(tensor.data(), tensor.getByteSize())
             .find_first_not_of(poison) == StringRef::npos;
}

static llvm::Error checkNonFinite(const Compiled &compiled, rt::Runner &runner,
                                  const reference::Options &options) {
  auto trial =
      reference::Trial::create(compiled.getFunction(), compiled.getOperands(),
                               reference::Data::NonFinite, options);
  if (!trial)
    return trial.takeError();
  if (llvm::Error error = trial->upload(runner))
    return error;
  if (llvm::Error error = toError(runner.run()))
    return error;
  llvm::Expected<reference::Verdict> verdict = trial->check(runner);
  if (!verdict)
    return verdict.takeError();
  return verdict->wrong ? makeError("{0}", verdict->str())
                        : llvm::Error::success();
}

llvm::Error check(const Compiled &compiled, rt::Runner &runner,
                  const reference::Options &options) {
  ArrayRef<rt::Operand> operands = compiled.getOperands();
  auto verdict =
      reference::verify(compiled.getFunction(), operands, runner, options);
  if (!verdict)
    return verdict.takeError();
  if (!verdict->passed())
    return makeError("{0}", verdict->str());

  std::vector<std::string> bits(operands.size());
  for (bool again : {false, true}) {
    if (rt::Status status = again ? runner.run() : rt::Status(); !status.ok())
      return makeError("{0}", status.message());
    for (auto [index, operand] : llvm::enumerate(operands)) {
      if (operand.access == rt::Access::Input)
        continue;
      llvm::Expected<rt::HostTensor> tensor = unwrap(runner.download(index));
      if (!tensor)
        return tensor.takeError();
      std::string_view now(tensor->data(), tensor->getByteSize());
      if (again && now != bits[index])
        return makeError("a second run changed {0}", operand.name);
      bits[index] = now;
      if (!again && operand.access == rt::Access::Output &&
          !hasCleanGaps(*tensor))
        return makeError("a gap between elements of {0} was written",
                         operand.name);
    }
  }
  return checkNonFinite(compiled, runner, options);
}

} // namespace dnn::property
