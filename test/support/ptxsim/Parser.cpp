// Reads PTX text: directives, variables, nested scopes and instructions.
#include "Lexer.h"
#include "Machine.h"
#include "Statement.h"

#include <cstdlib>
#include <cstring>
#include <map>
#include <set>

namespace ptxsim {
namespace {

struct Variable {
  std::string_view name;
  uint64_t bytes = 0, alignment = 0;
  unsigned elementBytes = 0;
};

/// `[.align n] .type name[n]`, after the state space.
Variable parseVariable(Lexer &lexer) {
  Variable variable;
  bool pointer = false;
  while (lexer.peek().starts_with('.')) {
    std::string_view word = lexer.next().substr(1);
    pointer |= word.starts_with("ptr");
    if (word.ends_with("align")) {
      // After .ptr, the alignment is that of what the parameter points to.
      uint64_t alignment = lexer.number();
      variable.alignment = pointer ? variable.alignment : alignment;
    } else if (std::optional<Type> type = Type::parse(word)) {
      variable.elementBytes = type->bytes();
    }
  }
  if (!variable.elementBytes)
    lexer.reject("expected a type");
  variable.name = lexer.next();
  variable.bytes = variable.elementBytes;
  variable.alignment = std::max(variable.alignment, variable.bytes);
  while (lexer.accept("[")) {
    variable.bytes *= lexer.peek() == "]" ? 0 : lexer.number();
    lexer.expect("]");
  }
  return variable;
}

/// The variables declared outside any kernel.
struct ModuleScope {
  std::map<std::string_view, Variable> shared;
  std::map<std::string_view, uint64_t> global;
};

class KernelParser {
public:
  KernelParser(Lexer &lexer, const ModuleScope &module)
      : lexer(lexer), module(module) {}

  Kernel parse() {
    kernel.name = lexer.next();
    scopes.emplace_back();
    scopes[0].names["_"] = kernel.registerRows++;
    parseParameters();
    parseAttributes();
    lexer.expect("{");
    parseBlock();
    if (const std::vector<LabelUse> &uses = scopes[0].uses; !uses.empty())
      statements[uses[0].statement].reject("'", std::string(uses[0].name),
                                           "' is not declared");
    // Falling off the end returns.
    statements.push_back({.name = "ret"});
    for (Statement &statement : statements)
      kernel.code.push_back(decode(std::move(statement)));
    kernel.maxDynamicSharedBytes =
        defaultSharedLimit -
        std::min(kernel.staticSharedBytes, defaultSharedLimit);
    if (kernel.staticSharedBytes > defaultSharedLimit)
      fail(Status::InvalidPtx, "kernel ", kernel.name, " declares ",
           kernel.staticSharedBytes,
           " bytes of static shared memory; the limit is ", defaultSharedLimit);
    return std::move(kernel);
  }

private:
  struct LabelUse {
    std::string_view name;
    size_t statement, operand;
  };
  struct Range {
    uint64_t count;
    bool isPredicate;
  };
  struct Scope {
    std::map<std::string_view, Reg> names;
    /// `%r<8>` declares eight registers, which get rows when first used.
    std::map<std::string_view, Range> ranges;
    std::map<std::string_view, uint32_t> labels;
    std::map<std::string_view, std::vector<std::string_view>> tables;
    std::vector<LabelUse> uses;
  };

  Reg newRegister(bool isPredicate) {
    if (isPredicate)
      predicates.insert(kernel.registerRows);
    return kernel.registerRows++;
  }

  Reg preset(Preset::Kind kind, uint64_t value) {
    auto [it, added] = presets.try_emplace({kind, value}, kernel.registerRows);
    if (added)
      kernel.presets.push_back({kind, kernel.registerRows++, value});
    return it->second;
  }

  /// Places `variable` in a space of which `used` bytes are taken.
  static uint32_t place(const Variable &variable, uint32_t &used) {
    uint32_t offset = alignUp(used, variable.alignment);
    used = offset + variable.bytes;
    return offset;
  }

  Reg placeShared(const Variable &variable) {
    if (variable.bytes)
      return preset(Preset::SharedAddress,
                    sharedStart + place(variable, kernel.staticSharedBytes));
    kernel.dynamicSharedAlignment =
        std::max<uint32_t>(kernel.dynamicSharedAlignment, variable.alignment);
    return preset(Preset::DynamicSharedAddress, 0);
  }

  void parseParameters() {
    if (!lexer.accept("("))
      return;
    while (!lexer.accept(")")) {
      lexer.expect(".param");
      Variable variable = parseVariable(lexer);
      uint32_t offset = place(variable, kernel.parameterBytes);
      kernel.parameters.push_back({offset, uint32_t(variable.bytes)});
      scopes[0].names[variable.name] = preset(Preset::Constant, offset);
      lexer.accept(",");
    }
  }

  Dim3 parseDim3() {
    Dim3 size{uint32_t(lexer.number()), 1, 1};
    for (int axis = 1; axis < 3 && lexer.accept(","); ++axis)
      size[axis] = lexer.number();
    return size;
  }

  void parseAttributes() {
    while (lexer.peek() != "{") {
      if (lexer.accept(".reqntid"))
        kernel.requiredBlock = parseDim3();
      else if (lexer.accept(".maxntid"))
        kernel.maxBlock = parseDim3();
      else if (lexer.accept(".reqnctapercluster"))
        kernel.requiredCluster = parseDim3();
      else if (lexer.accept(".explicitcluster"))
        kernel.explicitCluster = true;
      else if (lexer.accept(".maxnreg"))
        kernel.maxRegisters = lexer.number();
      else if (lexer.accept(".minnctapersm"))
        kernel.minBlocksPerSm = std::max<int64_t>(lexer.number(), 1);
      else
        lexer.reject("unknown kernel directive");
    }
  }

  void parseRegisters() {
    bool isPredicate = false;
    while (lexer.peek().starts_with('.'))
      isPredicate = lexer.next().ends_with(".pred");
    do {
      std::string_view name = lexer.next();
      if (lexer.accept("<")) {
        scopes.back().ranges[name] = {uint64_t(lexer.number()), isPredicate};
        lexer.expect(">");
      } else {
        scopes.back().names[name] = newRegister(isPredicate);
      }
    } while (lexer.accept(","));
    lexer.expect(";");
  }

  void parseBlock() {
    scopes.emplace_back();
    while (!lexer.accept("}")) {
      if (lexer.accept("{")) {
        parseBlock();
      } else if (lexer.peek().starts_with(".reg")) {
        parseRegisters();
      } else if (lexer.accept(".local")) {
        Variable variable = parseVariable(lexer);
        scopes.back().names[variable.name] =
            preset(Preset::Constant, place(variable, kernel.localBytes));
      } else if (lexer.accept(".shared")) {
        Variable variable = parseVariable(lexer);
        scopes.back().names[variable.name] = placeShared(variable);
      } else if (lexer.peek() == ".loc") {
        lexer.skipLine();
      } else if (lexer.accept(".pragma")) {
        lexer.skipPast(";");
      } else if (lexer.peek().empty() || lexer.peek().starts_with('.')) {
        lexer.reject("expected an instruction");
      } else if (!lexer.accept(";")) {
        parseLabelOrInstruction();
      }
    }
    closeScope();
  }

  /// Binds the labels of the innermost scope, and hands the other uses up.
  void closeScope() {
    Scope scope = std::move(scopes.back());
    scopes.pop_back();
    for (const LabelUse &use : scope.uses) {
      Statement &statement = statements[use.statement];
      Operand &operand = statement.operands[use.operand];
      if (!scope.labels.contains(use.name)) {
        scopes.back().uses.push_back(use);
        continue;
      }
      operand.value = scope.labels[use.name];
      for (std::string_view target : scope.tables[use.name]) {
        if (!scope.labels.contains(target))
          statement.reject("'", std::string(target), "' is not declared");
        operand.targets.push_back(scope.labels[target]);
      }
    }
  }

  void parseLabelOrInstruction() {
    Statement statement;
    Instruction &instruction = statement.instruction;
    instruction.line = lexer.line();
    if (lexer.accept("@")) {
      instruction.guardNegated = lexer.accept("!");
      instruction.guard = parseValue();
    }
    std::string_view word = lexer.next();
    if (lexer.accept(":")) {
      scopes.back().labels[word] = statements.size();
      if (lexer.accept(".branchtargets"))
        do
          scopes.back().tables[word].push_back(lexer.next());
        while (lexer.accept(","));
      return;
    }
    instruction.opcode = word;
    while (lexer.peek().starts_with('.'))
      instruction.opcode += lexer.next();
    word = instruction.opcode;
    statement.name = word.substr(0, word.find('.'));
    for (size_t dot = word.find('.'); dot != word.npos; dot = word.find('.')) {
      word.remove_prefix(dot + 1);
      statement.modifiers.emplace_back(word.substr(0, word.find('.')));
    }
    if (lexer.peek() != ";")
      do
        statement.operands.push_back(parseOperand(statement.operands.size()));
      while (lexer.accept(","));
    lexer.expect(";");
    statements.push_back(std::move(statement));
  }

  Reg lookUp(std::string_view name) {
    size_t digits = name.find_last_not_of("0123456789") + 1;
    for (auto scope = scopes.rbegin(); scope != scopes.rend(); ++scope) {
      if (auto it = scope->names.find(name); it != scope->names.end())
        return it->second;
      auto range = scope->ranges.find(name.substr(0, digits));
      if (range != scope->ranges.end() && digits < name.size() &&
          std::strtoull(std::string(name.substr(digits)).c_str(), nullptr, 10) <
              range->second.count)
        return scope->names[name] = newRegister(range->second.isPredicate);
    }
    if (auto it = module.shared.find(name); it != module.shared.end())
      return scopes[0].names[name] = placeShared(it->second);
    if (auto it = module.global.find(name); it != module.global.end())
      return preset(Preset::Constant, it->second);
    if (std::optional<unsigned> special = findSpecialRegister(name))
      return preset(Preset::Special, *special);
    return noReg;
  }

  Reg parseValue() {
    if (lexer.atNumber())
      return preset(Preset::Constant, lexer.number());
    Reg reg = lookUp(lexer.peek());
    if (reg == noReg)
      lexer.reject("undeclared name");
    lexer.next();
    return reg;
  }

  std::vector<Reg> parseVector() {
    std::vector<Reg> elements;
    lexer.expect("{");
    do
      elements.push_back(parseValue());
    while (lexer.accept(","));
    lexer.expect("}");
    return elements;
  }

  Operand parseOperand(size_t index) {
    Operand operand;
    operand.negated = lexer.accept("!");
    if (lexer.accept("[")) {
      operand.kind = Operand::Address;
      operand.reg = parseValue();
      if (lexer.accept("+") || lexer.peek() == "-")
        operand.value = lexer.number();
      if (lexer.accept(","))
        operand.elements = parseVector();
      lexer.expect("]");
    } else if (lexer.peek() == "{") {
      operand.kind = Operand::Vector;
      operand.elements = parseVector();
      operand.reg = operand.elements[0];
    } else if (lexer.atNumber()) {
      operand.kind = Operand::Literal;
      operand.value = lexer.number();
      operand.elements = {operand.reg =
                              preset(Preset::Constant, operand.value)};
    } else if (lookUp(lexer.peek()) == noReg) {
      operand.kind = Operand::Label;
      scopes.back().uses.push_back({lexer.next(), statements.size(), index});
    } else {
      operand.elements = {operand.reg = parseValue()};
      operand.isPredicate = predicates.contains(operand.reg);
      if (lexer.accept("|"))
        operand.second = parseValue();
    }
    return operand;
  }

  Lexer &lexer;
  const ModuleScope &module;
  Kernel kernel;
  std::vector<Scope> scopes;
  std::vector<Statement> statements;
  std::map<std::pair<Preset::Kind, uint64_t>, Reg> presets;
  std::set<Reg> predicates;
};

uint64_t parseInitializer(Lexer &lexer, const Variable &variable,
                          GlobalMemory &memory) {
  uint64_t address = memory.allocate(variable.bytes);
  std::memset(memory.hostPointer(address, variable.bytes), 0, variable.bytes);
  if (!lexer.accept("="))
    return address;
  bool braced = lexer.accept("{");
  uint64_t element = address;
  do {
    int64_t value = lexer.number();
    std::memcpy(memory.hostPointer(element, variable.elementBytes), &value,
                variable.elementBytes);
    element += variable.elementBytes;
  } while (lexer.accept(","));
  if (braced)
    lexer.expect("}");
  return address;
}

} // namespace

uint32_t Kernel::dynamicSharedStart() const {
  return alignUp(sharedStart + staticSharedBytes, dynamicSharedAlignment);
}

Module parseModule(std::string_view text, GlobalMemory &memory) {
  Lexer lexer(text);
  Module module;
  ModuleScope scope;
  if (lexer.peek() != ".version")
    lexer.reject("expected .version");
  while (!lexer.peek().empty()) {
    std::string_view word = lexer.peek();
    if (word == ".version" || word == ".target" || word == ".address_size" ||
        word == ".file") {
      lexer.skipLine();
    } else if (word == ".visible" || word == ".extern" || word == ".weak" ||
               word == ";") {
      lexer.next();
    } else if (lexer.accept(".section")) {
      lexer.skipPast("}");
    } else if (lexer.accept(".shared")) {
      Variable variable = parseVariable(lexer);
      scope.shared[variable.name] = variable;
    } else if (lexer.accept(".global") || lexer.accept(".const")) {
      Variable variable = parseVariable(lexer);
      module.variables.push_back(parseInitializer(lexer, variable, memory));
      scope.global[variable.name] = module.variables.back();
    } else if (lexer.accept(".entry")) {
      module.kernels.push_back(KernelParser(lexer, scope).parse());
    } else {
      lexer.reject(word == ".func" ? "the simulator runs no calls"
                                   : "unknown directive");
    }
  }
  return module;
}

} // namespace ptxsim
