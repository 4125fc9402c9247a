// The tuning parameters of one kernel.

#ifndef DNN_DIALECT_KERNEL_IR_CONFIG_H
#define DNN_DIALECT_KERNEL_IR_CONFIG_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/Hashing.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <map>
#include <string>
#include <vector>

namespace dnn {

/// Named integers, written `name=value,...` in the order of their names. A
/// config may be partial.
struct Config {
  std::map<std::string, int64_t, std::less<>> fields;

  static llvm::Expected<Config> parse(llvm::StringRef text);
  std::string str() const;

  int64_t get(llvm::StringRef name, int64_t otherwise = 0) const {
    auto found = fields.find(std::string_view(name));
    return found == fields.end() ? otherwise : found->second;
  }
  void set(llvm::StringRef name, int64_t value) { fields[name.str()] = value; }

  bool operator==(const Config &) const = default;
  bool operator<(const Config &other) const { return fields < other.fields; }
  friend llvm::hash_code hash_value(const Config &config) {
    return llvm::hash_combine_range(config.fields);
  }
};

/// Converts between a Config and a struct, `Self`, that lists its `fields()`.
template <typename Self, typename Number, bool printsDefaults>
struct ConfigStruct {
  struct Field {
    llvm::StringRef name;
    Number Self::*member;
  };

  static Self from(const Config &config) {
    Self self;
    for (auto [name, member] : Self::fields())
      self.*member = config.get(name, self.*member);
    return self;
  }
  Config toConfig() const {
    const Self defaults, &self = static_cast<const Self &>(*this);
    Config config;
    for (auto [name, member] : Self::fields())
      if (printsDefaults || self.*member != defaults.*member)
        config.set(name, self.*member);
    return config;
  }
  static std::vector<llvm::StringRef> names() {
    std::vector<llvm::StringRef> all;
    for (const Field &field : Self::fields())
      all.push_back(field.name);
    return all;
  }
};

/// docs/kernel-contract.md explains each field.
struct ContractConfig : ConfigStruct<ContractConfig, int, false> {
  int tile_m = 0, tile_n = 0, tile_k = 0, waves_m = 1, waves_n = 1, stages = 1;
  int split_k = 1, stream_k = 0, k_order = 0, pad_k = 1, pad_k_loops = 0,
      pad_n = 1, pad_n_loops = 0;
  int band = 0, by_die = 0, direct = 0, interleave = 0, ping_pong = 0,
      patch = 0, pieces = 0, reorder = 0, transpose = 0, moments = 0;
  int producers = 1, resident = 1, cluster_m = 1, cluster_n = 1;

  static llvm::ArrayRef<Field> fields();
};

/// docs/kernel-reduce.md explains each field.
struct ReduceConfig : ConfigStruct<ReduceConfig, int64_t, true> {
  int64_t threads = 256, lanes = 1, split = 1, unroll = 1, repeat = 1,
          stage = 0;
  int64_t tile0 = 1, tile1 = 1, tile2 = 1, window = 1, sweep = 0;

  static llvm::ArrayRef<Field> fields();
  /// Few kernels sweep, so the others do not mention it.
  Config toConfig() const {
    Config config = ConfigStruct::toConfig();
    if (!sweep)
      config.fields.erase("sweep");
    return config;
  }
};

} // namespace dnn

#endif // DNN_DIALECT_KERNEL_IR_CONFIG_H
