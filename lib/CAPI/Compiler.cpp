// The compiler's C API, over lib/Compiler.

#include "dnn/CAPI/Compiler.h"

#include "dnn/Compiler/Compiler.h"
#include "dnn/Import/Problem.h"
#include "dnn/Support/Error.h"
#include "dnn/Tuning/Database/Database.h"
#include "dnn/Tuning/Selection/GroupSpace.h"
#include "dnnrt/Bundle.h"
#include "dnnrt/Files.h"
#include "llvm/ADT/StringSet.h"

#include <deque>

using namespace dnn;
using llvm::Error;

struct dnn_compiler_t {
  Compiler compiler;
  std::vector<Target> targets;
  InputOptions inputOptions;
  unsigned threads;
  bool keepGoing, transient;
};

struct dnn_compilation_t {
  void addWarnings(ArrayRef<std::string> messages) {
    for (const std::string &message : messages)
      if (auto [kept, isNew] = warnings.insert(message); isNew)
        diagnostics.push_back({DNN_SEVERITY_WARNING, "", kept->getKeyData()});
  }

  const char *keep(std::string text) {
    return strings.emplace_back(std::move(text)).c_str();
  }

  void addError(const Refusal &refusal) {
    diagnostics.push_back(
        {DNN_SEVERITY_ERROR, keep(refusal.text), keep(refusal.describe())});
    errors += (errors.empty() ? "" : "\n") + refusal.describe();
  }

  std::string bundle, errors;
  size_t cachedCount = 0;
  std::vector<dnn_diagnostic_t> diagnostics;
  llvm::StringSet<> warnings;
  std::deque<std::string> strings;
};

namespace {

thread_local std::string latestError;

dnn_status_t fail(dnn_status_t status, std::string message) {
  latestError = std::move(message);
  return status;
}

/// No exception may reach a C caller. Only a lack of resources throws.
template <typename Body>
dnn_status_t catchAll(Body body) {
  try {
    return body();
  } catch (const std::exception &thrown) {
    return fail(DNN_ERROR_OUT_OF_MEMORY, thrown.what());
  }
}

/// A caller may know only the first fields; the others are then zero.
Error readOptions(const dnn_compiler_options_t *given,
                  dnn_compiler_options_t &options) {
  size_t size = given->struct_size;
  if (size < offsetof(dnn_compiler_options_t, type) || size > sizeof options ||
      size % alignof(dnn_compiler_options_t) != 0)
    return makeError("expected a struct_size of {0}, but got {1}",
                     sizeof options, size);
  std::memcpy(&options, given, size);
  return Error::success();
}

Error parseType(StringRef name, std::optional<miopen::DataType> &type) {
  static constexpr StringRef kNames[] = {"f32", "f16", "bf16",
                                         "fp8", "bf8", "i8"};
  const StringRef *found = llvm::find(kNames, name);
  if (found == std::end(kNames))
    return makeError(
        "type: expected f32, f16, bf16, fp8, bf8 or i8, but got '{0}'", name);
  type = miopen::DataType(found - kNames);
  return Error::success();
}

Error checkOptions(const dnn_compiler_options_t &given) {
  if (!given.targets)
    return makeError("the options name no target");
  if (given.perf_db_count &&
      (!given.perf_dbs ||
       llvm::is_contained(ArrayRef(given.perf_dbs, given.perf_db_count),
                          nullptr)))
    return makeError("perf_dbs has fewer paths than perf_db_count");
  using Range = std::tuple<StringRef, int64_t, int64_t, int64_t>;
  for (auto [name, value, min, max] :
       {Range{"max_batch", given.max_batch, 1, miopen::kMaxExtent},
        Range{"cu_count", given.cu_count, 1, 1 << 16},
        Range{"code_object_version", given.code_object_version, 4, 6},
        Range{"threads", given.threads, 1, 1024}})
    if (value != 0 && (value < min || value > max))
      return makeError("{0}: expected 0, or {1} to {2}, but got {3}", name, min,
                       max, value);
  return given.config && *given.config
             ? withPlace("config", parseGroupConfig(given.config).takeError())
             : Error::success();
}

std::optional<int64_t> unlessZero(int64_t value) {
  return value ? std::optional(value) : std::nullopt;
}

CompileOptions translate(const dnn_compiler_options_t &given) {
  CompileOptions options{
      .config = given.config ? given.config : "",
      .perfDbs = {given.perf_dbs, given.perf_dbs + given.perf_db_count},
      .noUserDb = given.no_user_db != 0,
      .requireRecord = given.require_record != 0,
      .noCache = given.no_cache != 0,
      .cuCount = unlessZero(given.cu_count),
      .threads = unlessZero(given.threads)};
  options.code.usePtxas = !given.ptx;
  if (given.code_object_version)
    options.code.codeObjectVersion = given.code_object_version;
  return options;
}

std::vector<rt::Entry> compileAll(const dnn_compiler_t &with,
                                  ArrayRef<Job> jobs,
                                  dnn_compilation_t &result) {
  std::vector<rt::Entry> entries;
  size_t targetCount = with.targets.size();
  compileInOrder(
      jobs.size() * targetCount, with.threads,
      [&](size_t i) {
        return with.compiler.compile(jobs[i / targetCount],
                                     with.targets[i % targetCount],
                                     jobs.size() * targetCount);
      },
      [&](size_t i, llvm::Expected<Compiled> compiled) {
        const Job &job = jobs[i / targetCount];
        if (!compiled) {
          result.addError({job.place, job.name,
                           job.getSummary() + " (" +
                               with.targets[i % targetCount].id() +
                               "): " + llvm::toString(compiled.takeError())});
          return true;
        }
        result.addWarnings(compiled->warnings);
        result.cachedCount += compiled->cached;
        entries.push_back(std::move(compiled->entry));
        return true;
      });
  return entries;
}

} // namespace

const char *dnn_compiler_error_message() { return latestError.c_str(); }

dnn_status_t dnn_compiler_create(const dnn_compiler_options_t *given,
                                 dnn_compiler_t **compiler) {
  return catchAll([&] {
    if (!given || !compiler)
      return fail(DNN_ERROR_INVALID_ARGUMENT, "an argument is null");
    std::vector<Target> targets;
    dnn_compiler_options_t options{};
    Error error = readOptions(given, options);
    if (!error)
      error = checkOptions(options);
    if (!error)
      error = parseTargets(options.targets, targets);
    miopen::Overrides overrides{.maxBatch = unlessZero(options.max_batch)};
    if (!error && options.dynamic && *options.dynamic)
      error = withPlace("dynamic", toError(rt::parseNamedSizes(
                                       options.dynamic, overrides.maxima)));
    rt::NamedSizes sizes;
    if (!error && options.sizes && *options.sizes)
      error = withPlace("sizes",
                        toError(rt::parseNamedSizes(options.sizes, sizes)));
    if (!error && options.type && *options.type)
      error = parseType(options.type, overrides.type);
    if (error)
      return fail(DNN_ERROR_INVALID_ARGUMENT, llvm::toString(std::move(error)));
    CompileOptions translated = translate(options);
    *compiler = new dnn_compiler_t{Compiler(translated),
                                   std::move(targets),
                                   {.overrides = overrides, .sizes = sizes},
                                   translated.getThreadCount(),
                                   options.keep_going != 0,
                                   options.transient != 0};
    return DNN_OK;
  });
}

void dnn_compiler_destroy(dnn_compiler_t *compiler) { delete compiler; }

dnn_status_t dnn_compiler_compile(const dnn_compiler_t *compiler,
                                  const dnn_source_t *sources,
                                  size_t source_count,
                                  dnn_compilation_t **compilation) {
  return catchAll([&] {
    if (!compiler || !sources || !source_count || !compilation)
      return fail(DNN_ERROR_INVALID_ARGUMENT,
                  "an argument is null, or there is no source");
    std::vector<llvm::MemoryBufferRef> buffers;
    for (const auto &[name, bytes, size] : ArrayRef(sources, source_count)) {
      if (!name || (!bytes && size))
        return fail(DNN_ERROR_INVALID_ARGUMENT,
                    "a source lacks its name or its bytes");
      buffers.emplace_back(StringRef(static_cast<const char *>(bytes), size),
                           name);
    }

    auto result = std::make_unique<dnn_compilation_t>();
    Inputs inputs = readInputs(buffers, compiler->inputOptions);
    result->addWarnings(inputs.warnings);
    for (const Refusal &refusal : inputs.refusals)
      result->addError(refusal);
    std::vector<rt::Entry> entries =
        compileAll(*compiler, inputs.jobs, *result);
    if (!result->errors.empty() && !compiler->keepGoing)
      return fail(DNN_ERROR_BAD_DATA, result->errors);
    rt::Result<std::string> bundle = compiler->transient
                                         ? rt::writeBundle(entries, /*level=*/1)
                                         : rt::writeBundle(entries);
    if (!bundle.ok())
      return fail(DNN_ERROR_BAD_DATA, bundle.message());
    result->bundle = std::move(*bundle);
    *compilation = result.release();
    return DNN_OK;
  });
}

void dnn_compilation_destroy(dnn_compilation_t *compilation) {
  delete compilation;
}

const void *dnn_compilation_bundle(const dnn_compilation_t *compilation,
                                   size_t *size) {
  *size = compilation->bundle.size();
  return compilation->bundle.data();
}

dnn_status_t dnn_compilation_save(const dnn_compilation_t *compilation,
                                  const char *path) {
  return catchAll([&] {
    if (!compilation || !path)
      return fail(DNN_ERROR_INVALID_ARGUMENT, "an argument is null");
    Error error = checkNoDatabase(path);
    if (!error)
      error = toError(rt::writeFile(path, {compilation->bundle}));
    return error ? fail(DNN_ERROR_IO, llvm::toString(std::move(error)))
                 : DNN_OK;
  });
}

size_t dnn_compilation_cached_count(const dnn_compilation_t *compilation) {
  return compilation->cachedCount;
}

size_t dnn_compilation_diagnostic_count(const dnn_compilation_t *compilation) {
  return compilation->diagnostics.size();
}

const dnn_diagnostic_t *
dnn_compilation_diagnostic_at(const dnn_compilation_t *compilation,
                              size_t index) {
  return index < compilation->diagnostics.size()
             ? &compilation->diagnostics[index]
             : nullptr;
}
