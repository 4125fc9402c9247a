// The text of a config, and the fields that each kernel op has.

#include "dnn/Dialect/Kernel/IR/Config.h"
#include "llvm/ADT/StringExtras.h"

using namespace dnn;

llvm::Expected<Config> Config::parse(llvm::StringRef text) {
  Config config;
  if (text.trim().empty())
    return config;
  for (llvm::StringRef field : llvm::split(text, ',')) {
    auto [name, digits] = field.split('=');
    name = name.trim();
    int32_t value;
    if (name.empty() ||
        !llvm::all_of(name,
                      [](char c) { return llvm::isAlnum(c) || c == '_'; }) ||
        digits.trim().getAsInteger(10, value))
      return llvm::createStringError(
          "expected name=integer in the config, got '" + field + "'");
    if (!config.fields.emplace(name.str(), value).second)
      return llvm::createStringError("the config gives '" + name + "' twice");
  }
  return config;
}

std::string Config::str() const {
  std::string text;
  for (const auto &[name, value] : fields)
    text += (text.empty() ? "" : ",") + name + "=" + std::to_string(value);
  return text;
}

#define DNN_FIELD(name) {#name, &Self::name}

llvm::ArrayRef<ContractConfig::Field> ContractConfig::fields() {
  using Self = ContractConfig;
  static const Field all[] = {
      DNN_FIELD(tile_m),      DNN_FIELD(tile_n),    DNN_FIELD(tile_k),
      DNN_FIELD(waves_m),     DNN_FIELD(waves_n),   DNN_FIELD(stages),
      DNN_FIELD(split_k),     DNN_FIELD(k_order),   DNN_FIELD(pad_k),
      DNN_FIELD(pad_k_loops), DNN_FIELD(pad_n),     DNN_FIELD(pad_n_loops),
      DNN_FIELD(band),        DNN_FIELD(by_die),    DNN_FIELD(direct),
      DNN_FIELD(interleave),  DNN_FIELD(ping_pong), DNN_FIELD(producers),
      DNN_FIELD(resident),    DNN_FIELD(cluster_m), DNN_FIELD(cluster_n),
      DNN_FIELD(pieces),      DNN_FIELD(reorder),   DNN_FIELD(moments),
      DNN_FIELD(patch),       DNN_FIELD(transpose), DNN_FIELD(stream_k)};
  return all;
}

llvm::ArrayRef<ReduceConfig::Field> ReduceConfig::fields() {
  using Self = ReduceConfig;
  static const Field all[] = {
      DNN_FIELD(lanes), DNN_FIELD(repeat),  DNN_FIELD(split), DNN_FIELD(stage),
      DNN_FIELD(sweep), DNN_FIELD(threads), DNN_FIELD(tile0), DNN_FIELD(tile1),
      DNN_FIELD(tile2), DNN_FIELD(unroll),  DNN_FIELD(window)};
  return all;
}
