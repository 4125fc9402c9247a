/* The C API of libdnncompiler: compiles MLIR and MIOpen's driver lines to the
 * bundles that libdnnrt opens.
 *
 * Every function may be called from any thread, and threads may share a
 * compiler. Results come last, and are written only on success. The library
 * prints nothing and installs no signal handler. See docs/compiler-api.md. */

#ifndef DNN_CAPI_COMPILER_H
#define DNN_CAPI_COMPILER_H

#include "dnnrt/dnnrt.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The cause of this thread's latest failure in this library, with a line for
 * each error. It is valid until the thread's next failure. */
DNN_API const char *dnn_compiler_error_message(void);

/* ---- Compilers ---- */

/* The fields are the flags of `dnn-gen compile`, and zero is their default. */
typedef struct dnn_compiler_options_t {
  size_t struct_size;  /* sizeof(dnn_compiler_options_t) */
  const char *targets; /* "gfx942,sm_90"; it has no default */
  const char *config;
  const char *const *perf_dbs;
  size_t perf_db_count;
  const char *dynamic; /* "n=256,h=2048" */
  int64_t max_batch;
  int32_t cu_count;
  int32_t code_object_version;
  int32_t threads; /* for one call; by default one for each core */
  int32_t no_user_db;
  int32_t require_record;
  int32_t no_cache;
  int32_t ptx;
  int32_t keep_going;
  const char *type;  /* "f16" or "bf16" converts a model of f32 */
  const char *sizes; /* "batch=8,height=224", as --size */
  int64_t transient; /* no flag: a larger bundle, sooner, to be run at once */
} dnn_compiler_options_t;

typedef struct dnn_compiler_t dnn_compiler_t;

/* Copies the options. The caller destroys the compiler, after its last call has
 * returned. It may miss tuning records that are written after this. */
DNN_API dnn_status_t dnn_compiler_create(const dnn_compiler_options_t *options,
                                         dnn_compiler_t **compiler);
DNN_API void dnn_compiler_destroy(dnn_compiler_t *compiler);

/* ---- Compilations ---- */

/* What a file given to dnn-gen could hold. */
typedef struct dnn_source_t {
  const char *name; /* stands for the file's name in messages */
  const void *bytes;
  size_t size;
} dnn_source_t;

typedef struct dnn_compilation_t dnn_compilation_t;

/* Compiles each entry of the sources for each target. If one fails, the result
 * is DNN_ERROR_BAD_DATA, or under keep_going a diagnostic. The caller destroys
 * the compilation, which needs neither the compiler nor the sources. */
DNN_API dnn_status_t dnn_compiler_compile(const dnn_compiler_t *compiler,
                                          const dnn_source_t *sources,
                                          size_t source_count,
                                          dnn_compilation_t **compilation);
DNN_API void dnn_compilation_destroy(dnn_compilation_t *compilation);

/* The bytes for dnn_bundle_open_memory or a .dnnb file. They belong to the
 * compilation, as do its diagnostics. */
DNN_API const void *dnn_compilation_bundle(const dnn_compilation_t *compilation,
                                           size_t *size);
/* Replaces the file whole or not at all, and never a perf database. */
DNN_API dnn_status_t dnn_compilation_save(const dnn_compilation_t *compilation,
                                          const char *path);
/* How many of the bundle's entries came from the kernel cache. */
DNN_API size_t
dnn_compilation_cached_count(const dnn_compilation_t *compilation);

typedef enum dnn_severity_t {
  DNN_SEVERITY_WARNING = 0,
  DNN_SEVERITY_ERROR = 1
} dnn_severity_t;

typedef struct dnn_diagnostic_t {
  dnn_severity_t severity;
  /* Of an error: the name of its entry, or else the text or the source that was
   * refused. Empty for a warning. */
  const char *subject;
  const char *message; /* one line; an error's starts with its place */
} dnn_diagnostic_t;

DNN_API size_t
dnn_compilation_diagnostic_count(const dnn_compilation_t *compilation);
/* Null if the index is out of range. */
DNN_API const dnn_diagnostic_t *
dnn_compilation_diagnostic_at(const dnn_compilation_t *compilation,
                              size_t index);

#ifdef __cplusplus
}
#endif

#endif /* DNN_CAPI_COMPILER_H */
