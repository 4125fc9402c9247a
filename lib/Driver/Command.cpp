// Parses dnn-gen's command line and runs the command.

#include "dnn/Driver/Command.h"

#include "dnn/Driver/Console.h"
#include "dnn/Support/Error.h"
#include "dnn/Support/Suggest.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Config/llvm-config.h"

#include <csignal>

namespace dnn::driver {
using llvm::Error;

llvm::Expected<size_t> parseChoice(StringRef word,
                                   ArrayRef<StringRef> options) {
  for (auto [position, option] : llvm::enumerate(options))
    if (option.equals_insensitive(word))
      return position;
  return makeError("expected one of {0}, but got '{1}'{2}",
                   llvm::join(options, ", "), word, didYouMean(word, options));
}

void FlagSet::add(StringRef name, StringRef valueName, StringRef help,
                  Handler handler) {
  flags.push_back(
      {name.str(), valueName.str(), help.str(), std::move(handler)});
}

void FlagSet::add(StringRef name, StringRef help, bool &value) {
  add(name, "", help, [&value](StringRef) {
    value = true;
    return Error::success();
  });
}

void FlagSet::add(StringRef name, StringRef valueName, StringRef help,
                  std::string &value) {
  add(name, valueName, help, [&value](StringRef text) {
    value = text;
    return Error::success();
  });
}

void FlagSet::add(StringRef name, StringRef valueName, StringRef help,
                  std::optional<int64_t> &value, int64_t min, int64_t max) {
  add(name, valueName, help, [&value, min, max](StringRef text) -> Error {
    int64_t number = 0;
    if (text.getAsInteger(10, number) || number < min || number > max)
      return makeError("expected an integer from {0} to {1}, but got '{2}'",
                       min, max, text);
    value = number;
    return Error::success();
  });
}

void FlagSet::addChoice(StringRef name, StringRef valueName, StringRef help,
                        std::vector<StringRef> options,
                        std::function<void(size_t)> choose) {
  add(name, valueName, help,
      [options = std::move(options),
       choose = std::move(choose)](StringRef text) -> Error {
        llvm::Expected<size_t> position = parseChoice(text, options);
        if (!position)
          return position.takeError();
        choose(*position);
        return Error::success();
      });
}

llvm::Expected<Arguments> FlagSet::parse(ArrayRef<StringRef> words) const {
  Arguments arguments;
  while (!words.empty()) {
    StringRef word = words.consume_front();
    if (word == "--") {
      if (words.empty())
        return makeError("expected a driver line after --");
      arguments.driverLine = {words.begin(), words.end()};
      break;
    }
    if (word == "-" || !word.starts_with("-")) {
      arguments.words.push_back(word.str());
      continue;
    }

    // --name=value, and -j4.
    size_t end = word.starts_with("--")                      ? word.find('=')
                 : word.size() > 2 && llvm::isDigit(word[2]) ? 2
                                                             : StringRef::npos;
    StringRef name = word.substr(0, end), value = word.substr(end);
    value.consume_front("=");
    auto flag =
        llvm::find_if(flags, [&](const Flag &f) { return f.name == name; });
    if (flag == flags.end()) {
      SmallVector<StringRef> names = {"--help"};
      for (const Flag &known : flags)
        names.push_back(known.name);
      return makeError("unknown flag '{0}'{1}", name,
                       name.size() == 2 ? "; a driver line goes after --"
                                        : didYouMean(name, names));
    }
    if (flag->valueName.empty() && end != StringRef::npos)
      return makeError("{0} takes no value", name);
    if (!flag->valueName.empty() && end == StringRef::npos && !words.empty() &&
        !words.front().starts_with("--"))
      value = words.consume_front();
    if (!flag->valueName.empty() && value.empty())
      return makeError("{0} needs a value: {0} {1}", name, flag->valueName);
    if (Error error = flag->handler(value))
      return withPlace(name, std::move(error));
  }
  return arguments;
}

/// Prints `term`, then `text` wrapped in a column of its own.
static void printDefinition(raw_ostream &os, const std::string &term,
                            StringRef text, size_t indent) {
  constexpr size_t kWidth = 80;
  os << "  " << term;
  size_t column = term.size() + 2;
  if (column >= indent)
    column = kWidth;
  for (StringRef word : llvm::split(text, ' ')) {
    if (column + word.size() >= kWidth) {
      os << '\n';
      column = 0;
    }
    size_t gap = column < indent ? indent - column : 1;
    os.indent(gap) << word;
    column += gap + word.size();
  }
  os << '\n';
}

void FlagSet::printHelp(raw_ostream &os) const {
  for (const Flag &flag : flags)
    printDefinition(os, flag.name + " " + flag.valueName, flag.help, 26);
}

static void printCommandHelp(const Command &command, const FlagSet &flags) {
  Command::Description about = command.describe();
  std::string text;
  llvm::raw_string_ostream os(text);
  os << "Usage: dnn-gen " << about.name << ' ' << about.usage << "\n\n"
     << about.summary << "\n\n";
  if (!about.details.empty())
    os << about.details.rtrim() << "\n\n";
  os << "Flags:\n";
  flags.printHelp(os);
  printDefinition(os, "--help", "Show this text.", 26);
  os << "\nExamples:\n";
  for (StringRef line : llvm::split(about.examples.rtrim(), '\n'))
    os << (line.starts_with("  ") ? "" : "  ") << line << '\n';
  printOutput(text);
}

static void printToolHelp(ArrayRef<std::unique_ptr<Command>> commands) {
  std::string text;
  llvm::raw_string_ostream os(text);
  os << "Usage: dnn-gen COMMAND [FLAG]... [ARGUMENT]...\n\n"
        "Compiles neural-network operators to GPU kernels.\n\nCommands:\n";
  for (const std::unique_ptr<Command> &command : commands)
    printDefinition(os, command->describe().name.str(),
                    command->describe().summary, 12);
  os << "\n'dnn-gen COMMAND --help' lists a command's flags. The exit status "
        "is "
        "0 if all\nwent well, 1 if a problem was refused or failed, and 2 for "
        "wrong usage.\n\nExample:\n"
        "  dnn-gen run --verify -- convfp16 -n 2 -c 64 -H 28 -W 28 -k 64 -F "
        "1\n";
  printOutput(text);
}

static bool isHelp(StringRef word) { return word == "--help" || word == "-h"; }

static ExitStatus dispatch(ArrayRef<StringRef> words,
                           ArrayRef<std::unique_ptr<Command>> commands) {
  bool help = !words.empty() && (isHelp(words[0]) || words[0] == "help");
  words = words.drop_front(help);
  SmallVector<StringRef> names;
  for (const std::unique_ptr<Command> &command : commands)
    names.push_back(command->describe().name);
  if (words.empty() && !help)
    return failUsage("expected a command (" + llvm::join(names, ", ") +
                     "); see dnn-gen --help");
  if (words.empty()) {
    printToolHelp(commands);
    return ExitStatus::Success;
  }
  if (words[0] == "--version") {
    printOutput("dnn-gen " DNN_VERSION " (LLVM " LLVM_VERSION_STRING ")\n");
    return ExitStatus::Success;
  }

  llvm::Expected<size_t> position = parseChoice(words.consume_front(), names);
  if (!position)
    return failUsage("unknown command: " +
                     llvm::toString(position.takeError()));
  Command &command = *commands[*position];
  FlagSet flags;
  command.addFlags(flags);
  if (help ||
      llvm::any_of(words.take_until([](StringRef w) { return w == "--"; }),
                   isHelp)) {
    printCommandHelp(command, flags);
    return ExitStatus::Success;
  }
  llvm::Expected<Arguments> arguments = flags.parse(words);
  if (!arguments)
    return failUsage(llvm::toString(arguments.takeError()));
  return command.run(*arguments);
}

int runTool(int argc, char **argv,
            ArrayRef<std::unique_ptr<Command>> commands) {
  // A file size limit then fails the write, as a full disk does.
  std::signal(SIGXFSZ, SIG_IGN);
  SmallVector<StringRef> words(argv + 1, argv + argc);
  return static_cast<int>(finishOutput(dispatch(words, commands)));
}

} // namespace dnn::driver
