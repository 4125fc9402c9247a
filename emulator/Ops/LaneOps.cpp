// Assembles the table of lane operations.

#include "Ops/LaneOps.h"

namespace dnn::emu {

const LaneOpTable &LaneOpTable::get() {
  static const LaneOpTable *table = [] {
    auto *ops = new LaneOpTable;
    addIntegerOps(*ops);
    addFloatOps(*ops);
    addConversionOps(*ops);
    return ops;
  }();
  return *table;
}

const LaneOp *LaneOpTable::find(const std::string &name) const {
  auto found = ops.find(name);
  return found == ops.end() ? nullptr : found->second;
}

void LaneOpTable::insert(std::string_view names, const char *type,
                         const LaneOp &op) {
  std::string name;
  for (char c : std::string(names) + ' ') {
    if (c == '*')
      name += type;
    else if (c != ' ')
      name += c;
    else
      ops[std::exchange(name, "")] = &op;
  }
}

} // namespace dnn::emu
